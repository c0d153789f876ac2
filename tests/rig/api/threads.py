"""Answers the REST routes for channels, threads and forum posts."""

from ..limits import ApiError, Json
from ..permissions import May
from ..shapes import check_thread_name
from ..world import FORUM, MEDIA, PRIVATE_THREAD, PUBLIC_THREAD, timestamp
from .calls import Call, Routes

_TAG_REQUIRED = 1 << 4


def get_channel(call: Call) -> Json:
    return call.channel()


def create_thread(call: Call) -> Json:
    world, parent = call.world, call.channel()
    if parent["type"] in (FORUM, MEDIA):
        return _create_post(call, parent)
    start = call.message() if "message" in call.params else None
    kind = PUBLIC_THREAD if start else call.body.get("type", PRIVATE_THREAD)
    call.require(May.CREATE_PRIVATE_THREADS if kind == PRIVATE_THREAD else May.CREATE_PUBLIC_THREADS)
    return world.add_thread(parent, world.bot, call.body["name"], start=start, kind=kind)


def _create_post(call: Call, forum: Json) -> Json:
    call.require(May.SEND)
    if "message" not in call.body:
        raise ApiError(400, 50035, "a forum post needs a message")
    tags = _checked_tags(call, forum, [])
    thread = call.world.add_thread(forum, call.world.bot, call.body["name"], tags=tags)
    return thread | {"message": call.world.post(thread, call.body["message"], id=thread["id"])}


def _checked_tags(call: Call, forum: Json, before: list[str]) -> list[str]:
    tags = [str(tag) for tag in call.body.get("applied_tags", before)]
    available = {tag["id"]: tag for tag in forum.get("available_tags", [])}
    if len(tags) > 5 or not available.keys() >= set(tags):
        raise ApiError(400, 50035, "at most 5 tags, out of the forum's")
    if not tags and forum.get("flags", 0) & _TAG_REQUIRED:
        raise ApiError(400, 40067, "A tag is required")
    if any(available[tag]["moderated"] for tag in set(tags) ^ set(before) if tag in available):
        call.require(May.MANAGE_THREADS)
    return tags


def edit_channel(call: Call) -> Json:
    world, thread = call.world, call.channel()
    if "thread_metadata" not in thread:
        raise ApiError(403, 50013, "Missing Permissions")
    state = thread["thread_metadata"]
    unarchives = state["archived"] and call.body.get("archived") is False
    if not unarchives:
        call.require_active()
    if state["locked"] or "locked" in call.body:
        call.require(May.MANAGE_THREADS)
    elif call.body == {"archived": False}:
        call.require_sending()
    elif thread["owner_id"] != world.bot["id"]:
        call.require(May.MANAGE_THREADS)
    if unarchives:
        world.check_room_for_a_thread(thread["guild_id"])
    if "applied_tags" in call.body:
        thread["applied_tags"] = _checked_tags(call, world.channel(thread["parent_id"]), thread.get("applied_tags", []))
    if "name" in call.body:
        check_thread_name(call.body["name"])
        call.rest.limits.take_unannounced("rename", thread["id"])
        thread["name"] = call.body["name"]
        world.store(thread, world.bot, {"type": 4, "content": thread["name"]})
    state |= {key: call.body[key] for key in ("archived", "locked") if key in call.body}
    world.dispatch("THREAD_UPDATE", thread)
    return thread


def delete_thread(call: Call) -> Json:
    call.require(May.MANAGE_THREADS)
    thread = call.world.channels.pop(call.channel()["id"])
    call.world.dispatch("THREAD_DELETE", thread)
    return thread


def archived_threads(call: Call) -> Json:
    kind = PUBLIC_THREAD if call.params["kind"] == "public" else PRIVATE_THREAD
    call.require(May.READ_HISTORY if kind == PUBLIC_THREAD else May.READ_HISTORY | May.MANAGE_THREADS)
    threads = (c for c in call.world.channels.values() if c.get("parent_id") == call.params["channel"])
    archived = [t for t in threads if t["type"] == kind and t["thread_metadata"]["archived"]]
    return {"threads": archived, "members": [], "has_more": False}


def join_thread(call: Call) -> None:
    call.require_active()
    call.require_sending()
    call.world.joined[call.channel()["id"]].add(call.params["user"].replace("@me", call.world.bot["id"]))


def thread_members(call: Call) -> list[Json]:
    thread = call.channel()["id"]
    joined = {"id": thread, "join_timestamp": timestamp(), "flags": 0}
    return [joined | {"user_id": user} for user in call.world.joined[thread]]


def thread_member(call: Call) -> Json:
    for member in thread_members(call):
        if member["user_id"] == call.params["user"]:
            return member
    raise ApiError(404, 10007, "Unknown Member")


ROUTES: Routes = [
    ("GET", "/channels/{channel}", get_channel),
    ("PATCH", "/channels/{channel}", edit_channel),
    ("DELETE", "/channels/{channel}", delete_thread),
    ("POST", "/channels/{channel}/threads", create_thread),
    ("POST", "/channels/{channel}/messages/{message}/threads", create_thread),
    ("GET", "/channels/{channel}/threads/archived/{kind}", archived_threads),
    ("GET", "/channels/{channel}/thread-members", thread_members),
    ("GET", "/channels/{channel}/thread-members/{user}", thread_member),
    ("PUT", "/channels/{channel}/thread-members/{user}", join_thread),
    ("POST", "/channels/{channel}/thread-members/{user}", join_thread),
]
