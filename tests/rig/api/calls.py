"""Defines the request that each REST route receives, and the checks that the routes share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..limits import ApiError, Json
from ..permissions import May
from ..world import World

if TYPE_CHECKING:
    from ..rest import Rest


class Accepted(dict):
    """Holds the body of an answer whose status is 202."""


@dataclass
class Call:
    """Holds one REST request: its body, its path parameters and its query."""

    rest: "Rest"
    body: Any
    params: Any
    query: Any

    @property
    def world(self) -> World:
        return self.rest.world

    def channel(self) -> Json:
        """The one in the path, if the bot can see it."""
        channel = self.world.channel(self.params["channel"])
        if not self.world.bot_sees(channel):
            raise ApiError(403, 50001, "Missing Access")
        return channel

    def message(self) -> Json:
        return self.world.message(self.channel()["id"], self.params["message"])

    def may(self, needed: May) -> bool:
        return self.world.may(self.world.bot, self.channel(), needed)

    def require(self, needed: May) -> None:
        if not self.may(needed):
            raise ApiError(403, 50013, "Missing Permissions")

    def require_sending(self) -> None:
        self.require(May.SEND_IN_THREADS if "thread_metadata" in self.channel() else May.SEND)

    def require_active(self) -> None:
        if self.channel().get("thread_metadata", {}).get("archived"):
            raise ApiError(400, 50083, "Thread is archived")

    def require_unlocked(self) -> None:
        if self.channel().get("thread_metadata", {}).get("locked") and not self.may(May.MANAGE_THREADS):
            raise ApiError(403, 160005, "Thread is locked")


Action = Callable[[Call], object]
Routes = list[tuple[str, str, Action]]
