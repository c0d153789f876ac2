"""What can go wrong on the way in to Discord, said so that an owner can mend it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord

from bot.discord_ui.permissions import has_content_intent
from bot.domain.errors import SetupError

PORTAL = "https://discord.com/developers/applications"
NO_TOKEN = (
    f"DISCORD_TOKEN is not set. Make an application at {PORTAL}, press Reset Token under Bot, and put the token in "
    ".env or the environment. `threadwise setup` guides you, and `threadwise chat` works without Discord."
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
    except (discord.HTTPException, discord.GatewayNotFound, aiohttp.ClientError, OSError) as error:
        raise SetupError(f"Cannot reach Discord ({error or 'timed out'}). Check the network, and try again.") from None


async def fetch_application(token: str) -> discord.AppInfo:
    check_token(token)
    with explained():
        async with discord.Client(intents=discord.Intents(guilds=True)) as client, asyncio.timeout(20):
            await client.login(token)
            return client.application or await client.application_info()
