"""Checks the token and the app's settings at login, and explains each failure so that an owner can fix it."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord

from bot.discord_ui.delivery.failures import Backoff, DiscordError
from bot.discord_ui.permissions import has_content_intent
from bot.domain.errors import SetupError

log = logging.getLogger(__name__)
PORTAL = "https://discord.com/developers/applications"
NO_TOKEN = (
    f"DISCORD_TOKEN is not set. Make an application at {PORTAL}, press Reset Token under Bot, and put the token in "
    ".env or the environment. `threadwise setup` guides you, and `threadwise chat` works without Discord."
)
NO_STARTS_LEFT = (
    "The bot has used up today's connections to Discord, and one more would reset its token. "
    "Something may be restarting it in a loop."
)
_BAD_TOKEN = f"Discord refused DISCORD_TOKEN. Get a new one at {PORTAL}: your application, Bot, Reset Token."
_NO_INTENT = (
    f"The message content intent is switched off. At {PORTAL}, open your application, then Bot, "
    "and switch on Message Content Intent."
)


def check_token(token: str) -> None:
    if not token:
        raise SetupError(NO_TOKEN)
    if not (token.isascii() and token.isprintable()):
        raise SetupError(_BAD_TOKEN)


def check_intent(application: discord.AppInfo) -> None:
    if not has_content_intent(application):
        raise SetupError(_NO_INTENT)


def check_endpoint(application: discord.AppInfo) -> None:
    if application.interactions_endpoint_url:
        raise SetupError(
            "An Interactions Endpoint URL is set, so Discord sends commands and buttons there, and not to the bot. "
            f"At {PORTAL}, open your application, and empty that field under General Information."
        )


def check_code_grant(application: discord.AppInfo) -> None:
    if application.bot_require_code_grant:
        raise SetupError(
            f"The invite link cannot add the bot. At {PORTAL}, open your application, then Bot, "
            "and switch off Requires OAuth2 Code Grant."
        )


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise SetupError(_BAD_TOKEN) from None
    except discord.PrivilegedIntentsRequired:
        raise SetupError(_NO_INTENT) from None
    except discord.ConnectionClosed as error:
        hint = {4004: _BAD_TOKEN, 4011: "Raise SHARD_COUNT, or leave it unset."}.get(error.code, "")
        raise SetupError(f"Discord closed the connection with code {error.code}. {hint}") from None
    except (DiscordError, discord.HTTPException, discord.GatewayNotFound, aiohttp.ClientError, OSError) as error:
        raise SetupError(f"Cannot reach Discord ({error or 'timed out'}). Check the network, and try again.") from None


async def wait_until_welcome(token: str, shards: int | None, trace: aiohttp.TraceConfig) -> int:
    """Wait out an outage, and a day whose session starts are used up. Returns how many of those are left."""
    backoff = Backoff()
    while True:
        with explained():
            try:
                left, wait = await _session_starts(token, shards, trace)
            except DiscordError as failure:
                wait = backoff.after(failure)
                log.warning("Discord is failing (%s). Trying again in %.0f seconds.", failure, wait)
            else:
                if not wait:
                    return left
                log.warning("%s Waiting for %.0f minutes, until Discord gives more.", NO_STARTS_LEFT, wait / 60)
        await asyncio.sleep(wait)


async def _session_starts(token: str, shards: int | None, trace: aiohttp.TraceConfig) -> tuple[int, float]:
    """Returns how many gateway session starts are left and, if those are too few, how many seconds to wait.

    It uses a client of its own, since a discord.py client cannot log in a second time.
    """
    async with discord.Client(intents=discord.Intents(guilds=True), http_trace=trace) as client, asyncio.timeout(90):
        try:
            await client.http.static_login(token)
            recommended, _, limit = await client.http.get_bot_gateway()
        except discord.DiscordServerError as error:
            raise DiscordError(error.status) from None
        except aiohttp.ServerDisconnectedError:  # unlike no connection at all, which is likelier the owner's to mend
            raise DiscordError(0) from None
    is_enough = limit["remaining"] >= (shards or recommended)
    return limit["remaining"], 0 if is_enough else limit["reset_after"] / 1000 + 1


async def fetch_application(token: str) -> discord.AppInfo:
    check_token(token)
    with explained():
        async with discord.Client(intents=discord.Intents(guilds=True)) as client, asyncio.timeout(20):
            await client.login(token)
            return client.application or await client.application_info()
