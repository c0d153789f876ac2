"""Keeps track of the language in which the running task speaks, and loads its translations on first use.

An interaction speaks its caller's language. Whatever posts for a whole channel uses `speaking`, with the server's.
"""

import functools
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

import discord

from bot.domain.phrases import ENGLISH, Phrase, Value

FOLDER = Path(__file__).parents[1] / "locales"
CATALOGUES = {path.stem: path for path in sorted(FOLDER.glob("*.mo"))}  # by a name such as `de` or `pt_BR`
_locale: ContextVar[str] = ContextVar("locale", default="en-US")


def catalogue_for(locale: str) -> Path | None:
    """Return the translations for one of Discord's locales, or else for its language: `es-419` gets `es`."""
    return CATALOGUES.get(locale.replace("-", "_")) or CATALOGUES.get(locale.partition("-")[0])


def load(catalogue: Path) -> NullTranslations:
    return GNUTranslations(io.BytesIO(catalogue.read_bytes()))


_load_once = functools.cache(load)  # bounded by the number of catalogues


def translations() -> NullTranslations:
    """Return the translations of the language that the running task speaks."""
    catalogue = catalogue_for(_locale.get())
    return _load_once(catalogue) if catalogue else ENGLISH


def speak(locale: str) -> None:
    """Have the running task speak this language from now on."""
    _locale.set(locale)


@contextmanager
def speaking(locale: str) -> Iterator[None]:
    token = _locale.set(locale)
    try:
        yield
    finally:
        _locale.reset(token)


def plain(phrase: Phrase) -> str:
    """Translate a phrase for a place where Discord renders no markup, such as a label, a footer or a thread's name."""

    def show(value: Value) -> str:
        return plain(value) if isinstance(value, Phrase) else str(value)

    return phrase.filled(show, translations())


@dataclass(frozen=True)
class ServerLanguages:
    """Says which language each server gets: the one that its managers chose, or else its own locale in Discord."""

    _client: discord.Client
    _chosen: Mapping[int, str]

    def of(self, guild_id: int) -> str:
        guild = self._client.get_guild(guild_id)
        if guild is None or guild.unavailable:
            return self._chosen.get(guild_id, "en-US")
        return self._chosen.get(guild_id, str(guild.preferred_locale.value))
