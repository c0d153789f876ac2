"""Defines a member, as messages and turns record them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Member:
    """Identifies a person, with the name and the roles that they had at the time."""

    id: int
    name: str
    role_ids: frozenset[int] = frozenset()

    def tagged(self) -> "Member":
        """Returns the member with a short number added to the name, which tells them from a namesake."""
        return replace(self, name=f"{self.name} (#{self.id % 9973:04})")
