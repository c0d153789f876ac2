"""Defines `Dialect`, the base class for each provider's wire protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from pydantic_core import from_json

from bot.backends.files import Download
from bot.backends.framing import EventFraming, Framing
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, Prompt
from bot.domain.text import Json, json_value
from bot.domain.turns import Part, Turn


class Dialect(ABC):
    """Builds one request to a provider, and reads the response into events. A dialect does no I/O."""

    path: ClassVar[str]
    framing: ClassVar[type[Framing]] = EventFraming
    models_path: ClassVar[str] = "/models"
    may_answer_whole: ClassVar[bool] = False  # in JSON, although its requests have no `stream` field
    statuses_in_doubt: ClassVar[tuple[int, ...]] = (502, 504, 520, 524)  # a gateway may have passed the request on

    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.complete = False  # the answer is whole, though usage may still follow
        self.over = False  # nothing more will come
        self.downloads: list[Download] = []

    @property
    def earlier_parts(self) -> tuple[Part, ...]:
        """Return the parts that earlier requests added to this turn, as far as the provider gets them again."""
        last = self.prompt.history[-1]
        return last.parts if isinstance(last, Turn) and last.id > self.prompt.plain_until else ()

    @staticmethod
    def headers(provider: Provider) -> dict[str, str]:
        if not provider.api_key:
            return {}
        azure = {"api-key": provider.api_key} if "api-version=" in provider.base_url else {}
        return {"Authorization": f"Bearer {provider.api_key}"} | azure

    @property
    def address(self) -> str:
        return address_of(self.prompt.agent.provider, self.path)

    def request_headers(self) -> dict[str, str]:
        return self.headers(self.prompt.agent.provider) | {"Content-Type": "application/json"}

    @abstractmethod
    def request(self) -> Json: ...

    def body(self) -> Json:
        """Lay the owner's `params` over the request. TOML has no null, so `false` removes a table or a list."""
        own = self.request()
        params = self.prompt.agent.params
        removed = {name for name, value in params.items() if value is False and isinstance(own.get(name), dict | list)}
        return {name: value for name, value in (own | params).items() if name not in removed}

    @abstractmethod
    def read(self, frame: str) -> Iterable[Event]:
        """Read one frame of a stream."""

    def plain_text(self, frame: str) -> str:
        """Return the frame's text if it holds nothing else, or else "". Such a frame is not passed to `read`.

        Nearly every frame is a single token, so this shortcut decides much of a reply's CPU time.
        """
        return ""

    def read_whole(self, body: Json) -> Iterable[Event]:
        """Read a response that was not streamed."""
        raise NotImplementedError

    def finish(self) -> Iterable[Event]:
        """Return the events that can be put together only once the response has ended."""
        return ()


def address_of(provider: Provider, path: str) -> str:
    """Join a path to the provider's address. If that address has a query, the query goes after the whole path."""
    base, _, base_query = provider.base_url.partition("?")
    path, _, own_query = path.partition("?")
    query = "&".join(filter(None, (base_query, own_query)))
    return base.rstrip("/") + path + (f"?{query}" if query else "")


def parse(frame: str) -> Json:
    try:
        value = from_json(frame)  # three times as fast, and there is one for every token
    except (ValueError, TypeError):  # `from_json` refuses half an emoji, which providers do send
        value = json_value(frame)
    if not isinstance(value, dict):
        text = Phrase("The provider's reply was cut off or garbled: a part of it is not JSON.")
        raise ProviderError(text, transient=True, in_doubt=True, fault=Fault.DOWN)
    return value
