"""The Discord requests that delivery makes. Payloads go out as they are, without discord.py's objects in between."""

import asyncio
import io
import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import aiohttp
import discord
from discord.http import HTTPClient, Route

from bot.discord_ui.delivery.pacer import Ticket
from bot.discord_ui.delivery.wire import LONGEST_WAIT, DiscordError, RouteWindow, Wire
from bot.discord_ui.render.posts import Post
from bot.domain.text import Json

log = logging.getLogger(__name__)
T = TypeVar("T")
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
ARCHIVED = 50083
THREAD_EXISTS = 160004
LOCKED = 160005
THREAD_PATIENCE = 3  # seconds; Discord's limit on new threads can ask for minutes
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=20)
_MESSAGES = "/channels/{channel_id}/messages"
_MESSAGE = _MESSAGES + "/{message_id}"


class _OwnQueue(Route):
    """Discord counts sends and edits apart but gives them one hash, so discord.py would queue them together."""

    @property
    def major_parameters(self) -> str:
        return f"{super().major_parameters}+{self.method}"


class Rest:
    """Every method but `tell` raises DiscordError."""

    def __init__(self, http: HTTPClient, wire: Wire) -> None:
        self.pacer = wire.pacer
        self._http = http
        self._wire = wire

    def window(self, channel_id: int, *, to_edit: bool) -> RouteWindow:
        route = f"PATCH {_MESSAGE}" if to_edit else f"POST {_MESSAGES}"
        return self._wire.window(f"{route} {channel_id}")

    async def send(
        self, channel_id: int, post: Post, nonce: str, ticket: Ticket | None = None, reply_to: int = 0
    ) -> int:
        """Sent again with the same nonce within minutes, it gives the id of the first message."""
        payload = post.payload() | {"nonce": nonce, "enforce_nonce": True}
        if reply_to:
            payload["message_reference"] = {"message_id": str(reply_to), "fail_if_not_exists": False}
        route = _OwnQueue("POST", _MESSAGES, channel_id=channel_id)
        return int((await self._request(route, ticket, **_body(payload, post)))["id"])

    async def edit(
        self, channel_id: int, message_id: int, post: Post, ticket: Ticket | None = None, *, same_files: bool = False
    ) -> None:
        def attempt() -> Awaitable[object]:
            if same_files:
                return self._request(route, ticket, json=post.payload())
            return self._request(route, ticket, **_body(post.payload() | {"attachments": []}, post))

        route = _OwnQueue("PATCH", _MESSAGE, channel_id=channel_id, message_id=message_id)
        await self._unarchiving(channel_id, attempt)

    async def delete(self, channel_id: int, message_id: int, ticket: Ticket | None = None) -> None:
        route = Route("DELETE", _MESSAGE, channel_id=channel_id, message_id=message_id)
        try:
            await self._unarchiving(channel_id, lambda: self._request(route, ticket))
        except DiscordError as failure:
            if failure.code != UNKNOWN_MESSAGE:
                raise

    async def messages_after(self, channel_id: int, message_id: int) -> list[Json]:
        route = Route("GET", _MESSAGES, channel_id=channel_id)
        found: list[Json] = await self._request(route, params={"after": message_id, "limit": 100})
        return found[::-1]

    async def typing(self, channel_id: int) -> None:
        await self._request(Route("POST", "/channels/{channel_id}/typing", channel_id=channel_id), patience=0)

    async def open_thread(self, channel_id: int, name: str, *, on: int | None, ticket: Ticket | None = None) -> int:
        """A public thread on a message, or with None, a private one."""
        path, body = (_MESSAGE, {}) if on else ("/channels/{channel_id}", {"type": 12})
        route = Route("POST", f"{path}/threads", channel_id=channel_id, message_id=on)
        try:
            return int((await self._request(route, ticket, THREAD_PATIENCE, json={"name": name, **body}))["id"])
        except DiscordError as failure:
            if on and failure.code == THREAD_EXISTS:
                return on
            raise

    async def add_to_thread(self, thread_id: int, member_id: int) -> None:
        path = "/channels/{channel_id}/thread-members/{user_id}"
        await self._request(Route("PUT", path, channel_id=thread_id, user_id=member_id))

    async def tell(self, channel_id: int, text: str, *, about: int, reply: bool = True) -> None:
        """Post one notice about a message, or log it if the bot cannot speak there."""
        try:
            send = partial(self.send, channel_id, Post(text), f"n{about}")
            try:
                await persistently(partial(send, reply_to=about if reply else 0))
            except DiscordError as failure:
                if failure.status != 403 or not reply:
                    raise
                await send()  # replying takes a permission of its own
        except DiscordError as failure:
            log.warning("Could not say this in channel %d (%s; check Send Messages): %s", channel_id, failure, text)

    async def _unarchiving(self, channel_id: int, attempt: Callable[[], Awaitable[object]]) -> None:
        try:
            await attempt()
        except DiscordError as failure:
            if failure.code != ARCHIVED:
                raise
            thread = await self._request(Route("GET", "/channels/{channel_id}", channel_id=channel_id))
            if thread["thread_metadata"].get("locked"):
                raise DiscordError(403, LOCKED) from failure
            await self._request(
                Route("PATCH", "/channels/{channel_id}", channel_id=channel_id), json={"archived": False}
            )
            await attempt()

    async def _request(
        self, route: Route, ticket: Ticket | None = None, patience: float = LONGEST_WAIT, **options: Any
    ) -> Any:
        request = partial(self._http.request, route, timeout=_TIMEOUT, **options)
        return await self._wire.call(f"{route.key} {route.channel_id}", request, ticket, patience)


def _body(payload: Json, post: Post) -> Json:
    if not post.files:
        return {"json": payload}
    files = [discord.File(io.BytesIO(file.data), file.name) for file in post.files]
    attachments = [{"id": number, "filename": file.name} for number, file in enumerate(post.files)]
    uploads = [{"name": f"files[{n}]", "value": file.fp, "filename": file.filename} for n, file in enumerate(files)]
    described = {"name": "payload_json", "value": json.dumps(payload | {"attachments": attachments})}
    return {"files": files, "form": [described, *uploads]}


async def persistently(request: Callable[[], Awaitable[T]]) -> T:
    """Repeat a request that is safe to repeat, through a short outage."""
    for delay in (0.3, 1, 2, 4, 8):
        try:
            return await request()
        except DiscordError as failure:
            if not failure.transient or failure.status == 429:
                raise
        await asyncio.sleep(delay)
    return await request()
