"""Defines sentences for people, with typed values that each front end can render in its own way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from gettext import NullTranslations
from typing import TypeAlias

from bot.domain.text import iso_time


@dataclass(frozen=True)
class Moment:
    """Stands for a point in time in a Phrase. It is shown in the reader's own time zone."""

    at: int  # Unix time
    relative: bool = False  # as in "in 3 hours"

    def __str__(self) -> str:
        return f"at {iso_time(self.at)}" if self.relative else iso_time(self.at)


@dataclass(frozen=True)
class Mention:
    """Stands for a member in a Phrase. The front end shows the member's name."""

    member_id: int

    def __str__(self) -> str:
        return f"member {self.member_id}"


@dataclass(frozen=True)
class ChannelMention:
    """Stands for a channel in a Phrase. The front end shows the channel's name."""

    channel_id: int

    def __str__(self) -> str:
        return f"channel {self.channel_id}"


@dataclass(frozen=True)
class RoleMention:
    """Stands for a role in a Phrase. The front end shows the role's name."""

    role_id: int

    def __str__(self) -> str:
        return f"role {self.role_id}"


@dataclass(frozen=True)
class Name:
    """Stands for a name in a Phrase, such as an agent's or a model's. The front end makes it stand out."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Markup:
    """Stands for text in a Phrase that a front end has already marked up, such as a link. It is never stored."""

    text: str

    def __str__(self) -> str:
        return self.text


ENGLISH = NullTranslations()

# A number is shown with its digits grouped, so an id is given as a string. A tuple is shown as a list with commas.
Value: TypeAlias = (
    "str | int | Moment | Mention | ChannelMention | RoleMention | Name | Markup | Phrase | tuple[Value, ...]"
)


@dataclass(frozen=True)
class Phrase:
    """Holds a whole sentence for people. If the sentence has values, its text has a `{name}` for each.

    The text is written out as a literal, since it is the key by which gettext finds a translation. `str` always gives
    English, which is what models and logs get.
    """

    text: str
    values: Mapping[str, Value] = field(default_factory=dict, hash=False)
    plural: str = ""  # the text for any `count` other than 1

    def with_values(self, **values: Value) -> "Phrase":
        return replace(self, values={**self.values, **values})

    def with_words(self, change: Callable[[str], str]) -> "Phrase":
        """Return the phrase with `change` applied to each text and name among its values, however deep it lies."""
        return replace(self, values={name: _changed(value, change) for name, value in self.values.items()})

    def filled(self, show: Callable[[Value], str], translations: NullTranslations = ENGLISH) -> str:
        if self.plural and isinstance(count := self.values["count"], int):
            text = translations.ngettext(self.text, self.plural, count)
        else:
            text = self.text and translations.gettext(self.text)
        if not self.values:  # then the text may be anyone's, with braces of its own
            return text
        return text.format_map({name: _shown(value, show, translations) for name, value in self.values.items()})

    def __str__(self) -> str:
        return self.filled(str)


def plural(one: str, many: str, count: int, values: Mapping[str, Value] | None = None) -> Phrase:
    """Make a Phrase whose wording depends on a number. Both texts can name that number as `{count}`."""
    return Phrase(one, {**(values or {}), "count": count}, many)


def verbatim(text: str) -> Phrase:
    """Make a Phrase of a text that is not the bot's own, such as a member's or a provider's, and is not translated."""
    return Phrase("{text}", {"text": text})


_ONE_AFTER_ANOTHER = Phrase("{first} {second}")
_BOTH_REASONS = Phrase("{first}; {second}")
_MOST_REASONS = 20


def sentences(first: Phrase, *others: Phrase | None) -> Phrase:
    """Join whole sentences into one Phrase. Any that is None is left out."""
    return _joined(_ONE_AFTER_ANOTHER, [first, *filter(None, others)])


def together(*reasons: Phrase | None) -> Phrase | None:
    """Join reasons such as "it is empty" with semicolons, or return None if there is none. Only the first 20 stay."""
    parts = [part for reason in filter(None, reasons) for part in parts_of(reason)]
    return _joined(_BOTH_REASONS, parts[:_MOST_REASONS]) if parts else None


def parts_of(reason: Phrase) -> list[Phrase]:
    """Return the reasons that `together` has joined, or else the one reason."""
    if reason.text != _BOTH_REASONS.text:
        return [reason]
    return [part for value in reason.values.values() if isinstance(value, Phrase) for part in parts_of(value)]


def _joined(joint: Phrase, phrases: list[Phrase]) -> Phrase:
    return reduce(lambda first, second: joint.with_values(first=first, second=second), phrases)


def _changed(value: Value, change: Callable[[str], str]) -> Value:
    match value:
        case str():
            return change(value)
        case Name():
            return Name(change(value.text))
        case Phrase():
            return value.with_words(change)
        case tuple():
            return tuple(_changed(item, change) for item in value)
        case _:
            return value


_THOUSAND = Phrase("1,000")  # its translation shows how a language groups digits


def _shown(value: Value, show: Callable[[Value], str], translations: NullTranslations) -> str:
    match value:
        case int():
            return f"{value:,}".replace(",", _THOUSAND.filled(str, translations).strip("01"))
        case tuple():
            return ", ".join(_shown(item, show, translations) for item in value)
        case _:
            return show(value)


@dataclass(frozen=True)
class Remark:
    """Holds an aside under an answer, which the model never reads. Where room is short, the reason is left out."""

    what: Phrase  # a whole sentence, which lacks its full stop if there is a reason
    why: Phrase | None = None

    @property
    def phrase(self) -> Phrase:
        return Phrase("{what}: {why}.", {"what": self.what, "why": self.why}) if self.why else self.what

    @property
    def brief(self) -> Phrase:
        return Phrase("{what}.", {"what": self.what}) if self.why else self.what

    def __str__(self) -> str:
        return str(self.phrase)
