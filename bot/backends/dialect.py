"""Defines `Dialect`, the base class for each provider's wire protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from pydantic_core import from_json

from bot.backends.files import Download
from bot.backends.framing import EventFraming, Framing
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.history import Part, Turn
from bot.domain.prompts import Event, Prompt
from bot.domain.text import Json, json_value


class Dialect(ABC):
    """Builds one request to a provider, and reads the response into events. A dialect does no I/O."""

    path: ClassVar[str]
    framing: ClassVar[type[Framing]] = EventFraming
    models_path: ClassVar[str] = "/models"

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

    @abstractmethod
    def request(self) -> Json: ...

    @abstractmethod
    def read(self, frame: str) -> Iterable[Event]:
        """Read one frame of a stream."""

    def read_whole(self, body: Json) -> Iterable[Event]:
        """Read a response that was not streamed."""
        raise NotImplementedError

    def finish(self) -> Iterable[Event]:
        """Return the events that can be put together only once the response has ended."""
        return ()


def parse(frame: str) -> Json:
    try:
        value = from_json(frame)  # three times as fast, and there is one for every token
    except (ValueError, TypeError):  # `from_json` refuses half an emoji, which providers do send
        value = json_value(frame)
    if not isinstance(value, dict):
        text = "The provider's reply was cut off or garbled: a part of it is not JSON."
        raise ProviderError(text, transient=True, in_doubt=True)
    return value
