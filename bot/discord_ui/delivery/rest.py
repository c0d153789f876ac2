"""Wraps the Discord REST calls that delivery makes. Payloads are sent as plain JSON, without discord.py's objects."""

import io
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import aiohttp
import discord
from cachetools import LRUCache, TTLCache
from discord.http import Route

from bot.core.lookout import Lookout
from bot.discord_ui.delivery.failures import ARCHIVED, THREAD_EXISTS, UNKNOWN_MESSAGE, DiscordError, persistently
from bot.discord_ui.delivery.pacer import Ticket
from bot.discord_ui.delivery.request_runner import LONGEST_WAIT, RequestRunner, RouteWindow
from bot.discord_ui.languages import ServerLanguages
from bot.discord_ui.render.blanking import blanked
from bot.discord_ui.render.posts import Post, fit
from bot.domain.blocklist import Blocklist
from bot.domain.calls import File
from bot.domain.history import DIRECT
from bot.domain.text import Json

THREAD_PATIENCE = 3  # seconds; Discord's limit on new threads can ask for minutes
_PUT_BACK_SECONDS = 20
_CHANNEL = "/channels/{channel_id}"
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=20)
_MESSAGES = "/channels/{channel_id}/messages"
_MESSAGE = _MESSAGES + "/{message_id}"


class _SeparatelyQueuedRoute(Route):
    """Makes discord.py keep separate rate-limit queues for sends, edits and uploads.

    Discord counts sends and edits separately but gives them one bucket hash, so discord.py would queue them together. A
    slow upload would also hold up the channel until discord.py has learned its limit.
    """

    def __init__(self, method: str, path: str, *, uploads: bool = False, **parameters: Any) -> None:
        super().__init__(method, path, **parameters)
        self._uploads = uploads

    @property
    def major_parameters(self) -> str:
        return f"{super().major_parameters}+{self.method}+{self._uploads}"


class Rest:
    """Sends, edits and deletes messages, and manages threads, through Discord's REST API. Failed requests raise
    DiscordError.

    An archived thread is reopened for a change, and `put_back` archives it again. A server's blocked texts are blanked
    in every post and every thread's name on their way out.
    """

    def __init__(
        self,
        client: discord.Client,
        runner: RequestRunner,
        blocklists: Mapping[int, Blocklist],
        languages: ServerLanguages,
    ) -> None:
        self.languages = languages
        self.pacer = runner.pacer
        self.lookout = Lookout()  # for the streams that are held while the pacer has a backlog
        self.read = runner.read
        self._client = client
        self._runner = runner
        self._blocklists = blocklists
        self._guild_ids: LRUCache[int, int] = LRUCache(20_000)  # by channel
        self._found_archived: TTLCache[int, bool] = TTLCache(10_000, 86_400)
        self._own_changes: TTLCache[tuple[int, bool], bool] = TTLCache(10_000, 30)

    def window(self, channel_id: int, *, to_edit: bool) -> RouteWindow:
        route = f"PATCH {_MESSAGE}" if to_edit else f"POST {_MESSAGES}"
        return self._runner.window(f"{route} {channel_id}")

    async def send(
        self, channel_id: int, post: Post, nonce: str, ticket: Ticket | None = None, reply_to: int = 0
    ) -> int:
        """Posts a message and returns its id. Repeating a nonce within minutes returns the first message's id."""
        post = await self._blanked(channel_id, post)
        payload = post.payload() | {"nonce": nonce, "enforce_nonce": True}
        if reply_to:
            payload["message_reference"] = {"message_id": str(reply_to), "fail_if_not_exists": False}
        route = _SeparatelyQueuedRoute("POST", _MESSAGES, uploads=bool(post.files), channel_id=channel_id)
        return int((await self._request(route, ticket, **_body(payload, post)))["id"])

    def sender(
        self, channel_id: int, post: Post, nonce: str, after: int, reply_to: int = 0, *, in_doubt: bool = False
    ) -> Callable[[], Awaitable[int]]:
        """Returns a function that sends a plain-text post, and that is safe to retry at any time.

        Once an attempt may have arrived, the function first looks for its message in the channel.
        """

        async def send() -> int:
            nonlocal in_doubt
            words = _comparable_words((await self._blanked(channel_id, post)).content)
            for message in await self.own_messages(channel_id, after) if in_doubt else ():
                replied_to = int(message.get("message_reference", {}).get("message_id", reply_to))
                if replied_to == reply_to and _comparable_words(message["content"]) == words:
                    return int(message["id"])
            try:
                return await self.send(channel_id, post, nonce, reply_to=reply_to)
            except DiscordError as failure:
                in_doubt = in_doubt or failure.in_doubt
                raise

        return send

    async def edit(
        self, channel_id: int, message_id: int, post: Post, ticket: Ticket | None = None, *, same_files: bool = False
    ) -> None:
        def attempt() -> Awaitable[object]:
            if same_files:
                return self._request(route, ticket, json=post.payload())
            return self._request(route, ticket, **_body(post.payload() | {"attachments": []}, post))

        post = await self._blanked(channel_id, post)
        uploads = bool(post.files) and not same_files
        route = _SeparatelyQueuedRoute("PATCH", _MESSAGE, uploads=uploads, channel_id=channel_id, message_id=message_id)
        await self._unarchiving(channel_id, attempt)

    async def disarm(self, channel_id: int, message_id: int, content: str = "") -> None:
        """Removes a message's buttons. Its text is replaced only if `content` is given."""
        changes = {"components": [], "allowed_mentions": {"parse": []}} | ({"content": content} if content else {})
        route = _SeparatelyQueuedRoute("PATCH", _MESSAGE, channel_id=channel_id, message_id=message_id)
        await self._unarchiving(channel_id, lambda: self._request(route, json=changes))

    async def delete(self, channel_id: int, message_id: int, ticket: Ticket | None = None) -> None:
        route = Route("DELETE", _MESSAGE, channel_id=channel_id, message_id=message_id)
        try:
            await self._unarchiving(channel_id, lambda: self._request(route, ticket))
        except DiscordError as failure:
            if failure.code != UNKNOWN_MESSAGE:
                raise

    async def own_messages(self, channel_id: int, after: int = 0) -> list[Json]:
        """Returns the bot's messages, oldest first, among the hundred after an id or else the last hundred.

        The list is empty if the bot may not read the channel.
        """
        query = {"limit": 100} | ({"after": after} if after else {})
        try:
            found: list[Json] = await self._request(Route("GET", _MESSAGES, channel_id=channel_id), params=query)
        except DiscordError as failure:
            if failure.status != 403:
                raise
            return []
        return [message for message in reversed(found) if message["author"]["id"] == self._own_id]

    async def is_own_message(self, channel_id: int, message_id: int) -> bool:
        """Tell whether the message exists, and the bot has written it."""
        try:
            message = await self._request(Route("GET", _MESSAGE, channel_id=channel_id, message_id=message_id))
        except DiscordError as failure:
            if failure.code != UNKNOWN_MESSAGE:
                raise
            return False
        return bool(message["author"]["id"] == self._own_id)

    async def rename_own_thread(self, thread_id: int, name: str) -> None:
        """Rename a thread if the bot has opened it. Discord allows that twice in ten minutes."""
        thread = await self._request(Route("GET", _CHANNEL, channel_id=thread_id))
        if thread.get("owner_id") == self._own_id and thread["name"] != name:
            route = Route("PATCH", _CHANNEL, channel_id=thread_id)
            await self._unarchiving(
                thread_id, lambda: self._request(route, patience=THREAD_PATIENCE, json={"name": name})
            )

    @property
    def _own_id(self) -> str:
        return str(self._client.user.id) if self._client.user else ""

    async def typing(self, channel_id: int) -> None:
        await self._request(Route("POST", "/channels/{channel_id}/typing", channel_id=channel_id), patience=0)

    async def open_thread(self, channel_id: int, name: str, *, on: int | None, ticket: Ticket | None = None) -> int:
        """Opens a public thread on the message `on`, or a private thread if that is None. Returns its id."""
        name = (await self._blocklist_in(channel_id)).blank(name)
        path, body = (_MESSAGE, {}) if on else (_CHANNEL, {"type": 12})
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

    async def set_tags(self, post_id: int, tag_ids: Sequence[int]) -> None:
        route = Route("PATCH", _CHANNEL, channel_id=post_id)
        await self._unarchiving(post_id, lambda: self._request(route, json={"applied_tags": list(map(str, tag_ids))}))

    async def put_back(self, thread_id: int) -> None:
        """Archives a thread again if the bot found it archived. A failure, such as a missing permission, is ignored."""
        if self._found_archived.pop(thread_id, False):
            with suppress(DiscordError):
                await persistently(partial(self._set_archived, thread_id, True), within=_PUT_BACK_SECONDS)

    def note_archived(self, thread_id: int) -> None:
        """Records that a thread was archived, before a send or an edit reopens it."""
        self._found_archived[thread_id] = True

    def note_in_use(self, thread_id: int) -> None:
        self._found_archived.pop(thread_id, None)

    def is_own_change(self, thread_id: int, *, archived: bool) -> bool:
        """Says whether an update of a thread is only the echo of the bot's own request."""
        return self._own_changes.pop((thread_id, archived), False)

    def blocklist(self, guild_id: int) -> Blocklist:
        return self._blocklists.get(guild_id, Blocklist())

    async def _blanked(self, channel_id: int, post: Post) -> Post:
        return post if post.verbatim else await blanked(post, await self._blocklist_in(channel_id))

    async def _blocklist_in(self, channel_id: int) -> Blocklist:
        if not self._blocklists:
            return Blocklist()
        if channel_id not in self._guild_ids:
            # discord.py's cache has no archived threads.
            fetch = partial(self._client.fetch_channel, channel_id)
            channel = self._client.get_channel(channel_id) or await self.read(fetch)
            guild = getattr(channel, "guild", None)
            self._guild_ids[channel_id] = guild.id if guild else DIRECT
        return self.blocklist(self._guild_ids[channel_id])

    async def _unarchiving(self, channel_id: int, attempt: Callable[[], Awaitable[object]]) -> None:
        try:
            await attempt()
        except DiscordError as archived:
            if archived.code != ARCHIVED:
                raise
            self.note_archived(channel_id)
            try:
                await self._set_archived(channel_id, False)
            except DiscordError as failure:
                if not failure.in_doubt:
                    self._found_archived.pop(channel_id, None)
                raise archived if failure.status == 403 else failure from None
            await attempt()

    async def _set_archived(self, thread_id: int, archived: bool) -> None:
        self._own_changes[thread_id, archived] = True
        try:
            await self._request(Route("PATCH", _CHANNEL, channel_id=thread_id), json={"archived": archived})
        except DiscordError:
            self._own_changes.pop((thread_id, archived), None)
            raise

    async def _request(
        self, route: Route, ticket: Ticket | None = None, patience: float = LONGEST_WAIT, **options: Any
    ) -> Any:
        request = partial(self._client.http.request, route, timeout=_TIMEOUT, **options)
        return await self._runner.call(f"{route.key} {route.channel_id}", request, ticket, patience)


def _comparable_words(content: str) -> list[str]:
    """Returns a message's words without its warning lines, which depend on the moment of sending."""
    return [word for line in content.splitlines() if not line.startswith("⚠️") for word in line.split()]


def _body(payload: Json, post: Post) -> Json:
    if not post.files:
        return {"json": payload}
    files = [discord.File(io.BytesIO(file.data), file.name) for file in post.files]
    attachments = [{"id": number, "filename": file.name, **_alt_text(file)} for number, file in enumerate(post.files)]
    uploads = [{"name": f"files[{n}]", "value": file.fp, "filename": file.filename} for n, file in enumerate(files)]
    described = {"name": "payload_json", "value": json.dumps(payload | {"attachments": attachments})}
    return {"files": files, "form": [described, *uploads]}


def _alt_text(file: File) -> Json:
    return {"description": fit(file.description, 1024)} if file.description else {}


def targets_of(message: Json) -> set[int]:
    """Returns the ids of the turns and tool calls that a message's buttons and menus refer to."""
    parts = [part for row in message.get("components", ()) for part in row.get("components", ())]
    ids = [part.get("custom_id", "").partition(":")[2] for part in parts]
    ids += [option["value"] for part in parts for option in part.get("options", ())]
    return set(map(int, filter(str.isdecimal, ids)))
