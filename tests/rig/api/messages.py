"""Answers the REST routes that read, send, edit and delete messages."""

import time

from ..limits import ApiError, Json
from ..permissions import May
from ..world import EPHEMERAL, FORUM, MEDIA, time_of
from .calls import Call, Routes

_OLD = 3600  # seconds, past which a message can be edited only now and then


def history(call: Call) -> list[Json]:
    after, before = int(call.query.get("after", 0)), int(call.query.get("before", 1 << 63))
    limit = int(call.query.get("limit", 50))
    if not 1 <= limit <= 100:
        raise ApiError(400, 50035, "limit must be between 1 and 100")
    stored = call.world.messages[call.channel()["id"]].values() if call.may(May.READ_HISTORY) else ()
    found = [m for m in stored if after < int(m["id"]) < before and not m["flags"] & EPHEMERAL]
    found.sort(key=lambda message: int(message["id"]))
    return [as_fetched(call, m) for m in reversed(found[:limit] if "after" in call.query else found[-limit:])]


def get_message(call: Call) -> Json:
    if not call.may(May.READ_HISTORY):
        raise ApiError(403, 50001, "Missing Access")
    return as_fetched(call, call.message())


def pins(call: Call) -> Json:
    stored = call.world.messages[call.channel()["id"]].values() if call.may(May.READ_HISTORY) else ()
    items = [
        {"pinned_at": m.get("pinned_at", m["timestamp"]), "message": as_fetched(call, m)}
        for m in reversed(stored)
        if m["pinned"]
    ]
    items = [item for item in items if item["pinned_at"] < call.query.get("before", "9")]
    return {"items": items[:50], "has_more": len(items) > 50}


def create_message(call: Call) -> Json:
    world, channel = call.world, call.channel()
    call.require_sending()
    _require_for_content(call)
    if call.body.get("message_reference") and not call.may(May.READ_HISTORY):
        raise ApiError(400, 160002, "Cannot reply without permission to read message history")
    in_forum = world.channels.get(channel.get("parent_id"), {}).get("type") in (FORUM, MEDIA)
    if in_forum and "last_message_id" not in channel:
        raise ApiError(403, 40058, "Cannot message this thread until its author has")
    return as_fetched(call, world.post(channel, call.body))


def edit_message(call: Call) -> Json:
    message = call.message()
    call.require_active()
    call.require_unlocked()
    _require_for_content(call, kept=message["attachments"])
    if time.time() - time_of(message["id"]) > _OLD:
        call.rest.limits.take_unannounced("edit_old_message", message["channel_id"], code=30046)
    return as_fetched(call, call.world.edit(message, call.body))


def _require_for_content(call: Call, kept: list[Json] | tuple[()] = ()) -> None:
    if call.body.get("embeds"):
        call.require(May.EMBED)
    if {str(file["id"]) for file in call.body.get("attachments") or ()} - {file["id"] for file in kept}:
        call.require(May.ATTACH)


def delete_message(call: Call) -> None:
    message = call.message()
    call.require_active()
    if message["author"] is not call.world.bot:
        call.require(May.MANAGE_MESSAGES)
    call.world.delete(message)


def bulk_delete(call: Call) -> None:
    call.require(May.MANAGE_MESSAGES)
    channel, ids = call.channel(), [str(message) for message in call.body["messages"]]
    for message in ids:
        call.world.messages[channel["id"]].pop(message, None)
    event = {"ids": ids, "channel_id": channel["id"], "guild_id": channel["guild_id"]}
    call.world.dispatch("MESSAGE_DELETE_BULK", event)


def typing(call: Call) -> None:
    call.require_sending()
    call.require_unlocked()


def react(call: Call) -> None:
    call.message()
    call.require_active()
    call.require(May.REACT | May.READ_HISTORY)


def as_fetched(call: Call, message: Json) -> Json:
    """Over REST it lacks what only the gateway tells. Its links are fresh, and what it replies to is as it is now."""
    fetched = {key: value for key, value in message.items() if key not in ("guild_id", "member", "nonce")}
    fetched["attachments"] = [call.world.signed(file) for file in message["attachments"]]
    if message["type"] in (19, 21) and (reference := message.get("message_reference")):
        target = call.world.messages.get(reference["channel_id"], {}).get(reference["message_id"])
        left_out = ("guild_id", "member", "nonce", "referenced_message")
        fetched["referenced_message"] = target and {key: target[key] for key in target if key not in left_out}
    return fetched


_MESSAGE = "/channels/{channel}/messages/{message}"
ROUTES: Routes = [
    ("POST", "/channels/{channel}/messages/bulk-delete", bulk_delete),
    ("POST", "/channels/{channel}/typing", typing),
    ("GET", "/channels/{channel}/messages", history),
    ("POST", "/channels/{channel}/messages", create_message),
    ("GET", "/channels/{channel}/messages/pins", pins),
    ("GET", _MESSAGE, get_message),
    ("PATCH", _MESSAGE, edit_message),
    ("DELETE", _MESSAGE, delete_message),
    ("PUT", _MESSAGE + "/reactions/{emoji}/{user}", react),
    ("DELETE", _MESSAGE + "/reactions/{emoji}/{user}", react),
]
