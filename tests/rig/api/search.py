"""Answers the REST route that searches a server's messages.

Where Discord's documentation is silent, it does what is worse for a bot: `channel_id` does not cover a channel's
threads, and private threads are searched wherever the bot can read them.
"""

import re

from ..limits import ApiError, Json
from ..permissions import May
from ..world import EPHEMERAL
from .calls import Accepted, Call, Routes
from .messages import as_fetched

_CONTENT_INTENT = 1 << 18 | 1 << 19
_NUMBERS = {"limit": (25, 1, 25), "offset": (0, 0, 9975), "slop": (2, 0, 100)}  # the default, the least and the most
_NUMBERS |= {"min_id": (0, 0, 1 << 63), "max_id": (1 << 63, 0, 1 << 63)}
_CHOICES = {"sort_by": ("timestamp", "relevance"), "sort_order": ("desc", "asc"), "include_nsfw": ("false", "true")}
_LISTS = {"channel_id": 500, "author_id": 100}
_SUPPORTED = {"content", *_NUMBERS, *_CHOICES, *_LISTS}


def search_messages(call: Call) -> Json:
    world = call.world
    guild = world.guilds.get(call.params["guild"])
    if guild is None or not call.rest.application_flags & _CONTENT_INTENT:
        raise ApiError(403, 50001, "Missing Access")
    query = _checked(call)
    if (retry_after := world.unindexed.get(guild.id)) is not None:
        body = {"message": "Index not yet available. Try again later", "code": 110000, "documents_indexed": 0}
        return Accepted(body | {"retry_after": retry_after})
    channels = [c for c in world.channels.values() if c.get("guild_id") == guild.id and _is_searched(call, c, query)]
    hits = [message for c in channels for message in world.messages[c["id"]].values() if _matches(message, query)]
    hits.sort(key=lambda message: int(message["id"]), reverse=query["sort_order"] == "desc")
    page = hits[query["offset"] :][: query["limit"]]
    places = {message["channel_id"]: world.channels[message["channel_id"]] for message in page}
    threads = [place for place in places.values() if "thread_metadata" in place]
    return {
        "total_results": len(hits),
        "doing_deep_historical_index": guild.id in world.still_indexing,
        "messages": [[{k: v for k, v in as_fetched(call, hit).items() if k != "reactions"}] for hit in page],
    } | ({"threads": threads, "members": []} if threads else {})


def _checked(call: Call) -> Json:
    given = call.query
    if unknown := given.keys() - _SUPPORTED:
        raise ApiError(400, 50035, f"the stand-in cannot search by {', '.join(sorted(unknown))}")
    query: Json = {"content": given.get("content", "")}
    if len(query["content"]) > 1024:
        raise ApiError(400, 50035, "content must be 1024 or fewer in length")
    for name, (default, least, most) in _NUMBERS.items():
        typed = given.get(name, str(default))
        if not (typed.isdecimal() and least <= int(typed) <= most):
            raise ApiError(400, 50035, f"{name} must be between {least} and {most}")
        query[name] = int(typed)
    for name, choices in _CHOICES.items():
        query[name] = given.get(name, choices[0])
        if query[name] not in choices:
            raise ApiError(400, 50035, f"{name} must be one of {choices}")
    for name, most in _LISTS.items():
        query[name] = given.getall(name, [])
        if len(query[name]) > most or not all(map(str.isdecimal, query[name])):
            raise ApiError(400, 50035, f"{name} must be {most} or fewer snowflakes")
    return query


def _is_searched(call: Call, channel: Json, query: Json) -> bool:
    world = call.world
    parent = world.channels[channel["parent_id"]] if "thread_metadata" in channel else channel
    if parent.get("nsfw") and query["include_nsfw"] == "false":
        return False
    is_named = not query["channel_id"] or channel["id"] in query["channel_id"]
    return is_named and world.bot_sees(channel) and world.may(world.bot, channel, May.READ_HISTORY)


def _matches(message: Json, query: Json) -> bool:
    if message["flags"] & EPHEMERAL or not query["min_id"] < int(message["id"]) < query["max_id"]:
        return False
    if query["author_id"] and message["author"]["id"] not in query["author_id"]:
        return False
    return _has_near(_words(message["content"]), _words(query["content"]), query["slop"])


def _has_near(words: list[str], wanted: list[str], slop: int) -> bool:
    """Whole words, with at most `slop` others between one and the next."""
    ends = None
    for term in wanted:
        at = [n for n, word in enumerate(words) if word == term]
        ends = at if ends is None else [n for n in at if any(0 < abs(n - end) <= slop + 1 for end in ends)]
    return ends is None or bool(ends)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


ROUTES: Routes = [("GET", "/guilds/{guild}/messages/search", search_messages)]
