"""Implements `/server language`, which sets the language of what the bot says for a whole channel."""

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.core.policy.access import Rank
from bot.discord_ui.commands.choices import offer
from bot.discord_ui.invocations import invocation_of, needs
from bot.discord_ui.languages import catalogue_for
from bot.domain.errors import Refusal
from bot.domain.phrases import Name, Phrase

_SERVERS_OWN = "default"
_LOCALES = {str(locale.value): locale.name.replace("_", " ").title() for locale in discord.Locale}
_OWN_NAMES = {  # not for Discord
    "de": "Deutsch",
    "es-419": "Español de Latinoamérica",
    "es-ES": "Español",
    "fr": "Français",
    "ja": "日本語",
    "pt-BR": "Português",
    "zh-CN": "简体中文",
}


def _is_spoken(locale: str) -> bool:
    return locale.startswith("en") or catalogue_for(locale) is not None


async def _offer_locales(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    spoken_first = sorted(_LOCALES, key=lambda locale: not _is_spoken(locale))
    names = _LOCALES | _OWN_NAMES
    return offer({_SERVERS_OWN: ""} | {locale: names[locale] for locale in spoken_first}, typed)


def locale_meant(typed: str) -> str:
    """Return the locale of Discord's that a manager means by `pt-BR`, `pt_br` or `pt`, or "" for the server's own."""
    wanted = typed.strip().replace("_", "-").lower()
    if wanted == _SERVERS_OWN:
        return ""
    named = [*_LOCALES.items(), *_OWN_NAMES.items()]
    exact = (locale for locale, name in named if wanted in (locale.lower(), name.lower()))
    of_the_language = (locale for locale in _LOCALES if locale.partition("-")[0] == wanted)
    if found := next(exact, None) or next(of_the_language, None):
        return found
    raise Refusal(Phrase("That is none of Discord's languages. Pick one from the list, such as `de` or `pt-BR`."))


@app_commands.command(description="Set the language of what I say for everyone to see", extras=needs(Rank.MANAGER))
@app_commands.describe(language="A locale such as de or pt-BR, or default for the server's own")
@app_commands.autocomplete(language=_offer_locales)
async def language(interaction: discord.Interaction, language: str) -> None:
    invocation = invocation_of(interaction)
    await invocation.core.servers.set_language(invocation.actor, locale_meant(language))
    locale = invocation.services.rest.languages.of(invocation.actor.guild_id)
    if _is_spoken(locale):
        told = Phrase("My public messages here are now in {language}. Private answers follow each member's Discord.")
    else:
        told = Phrase("I have no translation into {language}, so I write English. The knowledge is searched in it.")
    await invocation.reply(told.with_values(language=Name(locale)))
