"""Answers the REST routes for the application, its commands, users and servers."""

from typing import Any

from ..limits import ApiError, Json
from ..shapes import check_commands
from ..world import Guild, new_user, snowflake
from .calls import Call, Routes


def me(call: Call) -> Json:
    return call.world.bot


def my_guilds(call: Call) -> list[Json]:
    guilds = [] if "after" in call.query else call.world.guilds.values()
    return [{"id": g.id, "name": "Test server", "permissions": str(g.permissions(call.world.bot))} for g in guilds]


def open_dm(call: Call) -> Json:
    return call.world.add_dm(new_user("someone") | {"id": str(call.body["recipient_id"])})


def get_user(call: Call) -> Json:
    if user := call.world.user(call.params["user"]):
        return user
    raise ApiError(404, 10013, "Unknown User")


def application(call: Call) -> Json:
    fixed = {"id": call.world.bot["id"], "name": "Bot", "description": "", "icon": None, "verify_key": ""}
    return fixed | {"owner": call.world.owner} | call.world.portal


def gateway(call: Call) -> Json:
    starts = {"total": 1000, "remaining": call.world.session_starts, "reset_after": 3_600_000, "max_concurrency": 1}
    return {"url": call.world.gateway_url, "shards": call.rest.shards, "session_start_limit": starts}


def list_commands(call: Call) -> list[Json]:
    return list(call.world.commands.values())


def sync_commands(call: Call) -> list[Json]:
    check_commands(call.body)
    known = {"application_id": call.world.bot["id"], "description": "", "version": "1"}
    synced = [known | {"id": snowflake()} | command for command in call.body]
    call.world.commands |= {command["name"]: command for command in synced}
    return synced


def _guild(call: Call) -> Guild:
    if guild := call.world.guilds.get(call.params["guild"]):
        return guild
    raise ApiError(404, 10004, "Unknown Guild")


def get_guild(call: Call) -> Json:
    return call.world.guild_payload(_guild(call))


def guild_channels(call: Call) -> list[Json]:
    return [channel for channel in get_guild(call)["channels"] if call.world.bot_sees(channel)]


def guild_roles(call: Call) -> Any:
    return get_guild(call)["roles"]


def active_threads(call: Call) -> Json:
    return {"threads": get_guild(call)["threads"], "members": []}


def get_member(call: Call) -> Json:
    if member := _guild(call).members.get(call.params["user"]):
        return member
    raise ApiError(404, 10007, "Unknown Member")


def leave_guild(call: Call) -> None:
    call.world.dispatch("GUILD_DELETE", {"id": call.world.guilds.pop(_guild(call).id).id})


ROUTES: Routes = [
    ("GET", "/users/@me", me),
    ("GET", "/users/@me/guilds", my_guilds),
    ("POST", "/users/@me/channels", open_dm),
    ("DELETE", "/users/@me/guilds/{guild}", leave_guild),
    ("GET", "/users/{user}", get_user),
    ("GET", "/oauth2/applications/@me", application),
    ("GET", "/applications/@me", application),
    ("GET", "/gateway/bot", gateway),
    ("GET", "/applications/{app}/commands", list_commands),
    ("PUT", "/applications/{app}/commands", sync_commands),
    ("PUT", "/applications/{app}/guilds/{guild}/commands", sync_commands),
    ("GET", "/guilds/{guild}", get_guild),
    ("GET", "/guilds/{guild}/channels", guild_channels),
    ("GET", "/guilds/{guild}/roles", guild_roles),
    ("GET", "/guilds/{guild}/members/{user}", get_member),
    ("GET", "/guilds/{guild}/threads/active", active_threads),
]
