"""Checks that the simulated Discord refuses what Discord refuses, or else every other scenario could pass wrongly."""

import ast
from pathlib import Path

import aiohttp
import pytest

import rig
from rig.limits import MAX_FILE
from rig.permissions import May
from rig.rest import TOKEN, Interaction
from rig.world import FORUM, PRIVATE_THREAD, snowflake

pytestmark = pytest.mark.embedded  # no bot is started, so these belong to the quick run
TEXT = {"content": "hi"}


@pytest.fixture
async def api(stage):
    """Sends a request as the bot. Gives the error's code, or else the answer."""

    async def request(method, path, body=None, **options):
        url = f"{stage.world.base_url}/api/v10{path}"
        async with http.request(method, url, json=body, **options) as response:
            answer = await response.json() if response.status != 204 else None
            return answer if response.ok else answer["code"]

    async with aiohttp.ClientSession(headers={"Authorization": f"Bot {TOKEN}"}) as http:
        stage.rest.round_trip, stage.rest.upload_rate = 0, 1e12
        stage.rest.limits.routes |= {"create_message": (99, 1.0), "edit_message": (99, 1.0)}
        yield request
    stage.rest.refusals.clear()


def messages(channel):
    return f"/channels/{channel['id']}/messages"


def row(*custom_ids):
    return {"type": 1, "components": [{"type": 2, "style": 2, "label": "b", "custom_id": c} for c in custom_ids]}


def packages_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_the_rig_imports_nothing_of_the_bot():
    imports = {(path, name) for path in Path(rig.__file__).parent.rglob("*.py") for name in packages_imported_by(path)}
    assert "aiohttp" in {name for _, name in imports}
    assert [(path, name) for path, name in imports if name in ("bot", "harness", "benchmarks")] == []


async def test_requests_and_events_need_permissions(stage, api):
    general, said = stage.general, stage.say(stage.alice, stage.general, "hello")
    private = stage.world.add_thread(general, stage.alice, "ours", kind=PRIVATE_THREAD)
    assert await api("GET", messages(private)) == 50001
    assert not stage.gateway.may_know("MESSAGE_CREATE", {"channel_id": private["id"]})
    stage.permit(general, stage.world.bot, deny=May.READ_HISTORY | May.EMBED)
    assert await api("GET", messages(general)) == []
    assert await api("POST", messages(general), {"embeds": [{"title": "t"}]}) == 50013
    assert await api("POST", messages(general), TEXT | {"message_reference": {"message_id": said["id"]}}) == 160002
    stage.permit(general, stage.world.bot, deny=May.VIEW)
    assert await api("POST", messages(general), TEXT) == 50001
    assert stage.world.guild_payload(stage.guild)["channels"][0]["name"] == "___hidden___"


async def test_locked_and_archived_threads(stage, api):
    thread = stage.world.add_thread(stage.general, stage.alice, "hers")
    path, post = f"/channels/{thread['id']}", f"{messages(thread)}/{(await api('POST', messages(thread), TEXT))['id']}"
    assert await api("PATCH", path, {"name": "mine"}) == 50013
    stage.set_thread(thread, locked=True, archived=True)
    assert await api("PATCH", path, {"archived": False}) == 50013
    assert await api("DELETE", post) == await api("PUT", f"{path}/thread-members/@me") == 50083
    stage.set_thread(thread, archived=False)
    assert await api("PATCH", post, TEXT) == await api("POST", messages(thread), TEXT) == 160005
    assert await api("DELETE", post) is None


async def test_nonces_tokens_and_links_expire(stage, api):
    once = TEXT | {"nonce": "n", "enforce_nonce": True}
    first, second = [(await api("POST", messages(stage.general), once))["id"] for _ in range(2)]
    stage.world.nonce_seconds = 0
    assert first == second != (await api("POST", messages(stage.general), once))["id"]
    use = stage.rest.interactions["t"] = Interaction(stage.general)
    assert await api("POST", "/webhooks/1/t", TEXT) == 10015
    await api("POST", "/interactions/1/t/callback", {"type": 5})
    use.sent_at -= 901
    assert await api("POST", "/webhooks/1/t", TEXT) == 50027
    stage.world.link_seconds = -1
    async with aiohttp.request("GET", stage.world.attach("a", b"a", None)["url"]) as download:
        assert download.status == 404


async def test_limits_that_no_header_announces(stage, api):
    old = stage.world.store(stage.general, stage.world.bot, TEXT | {"id": snowflake(seconds_ago=4000)})
    assert [await api("PATCH", f"{messages(stage.general)}/{old['id']}", TEXT) for _ in range(4)][-1] == 30046
    form = aiohttp.FormData({"payload_json": "{}"})
    form.add_field("files[0]", bytes(MAX_FILE + 1), filename="big")
    assert await api("POST", messages(stage.general), data=form) == 40005


async def test_shapes(stage, api):
    for body in (
        {"components": [row(*"abcdef")]},
        {"components": [row(letter) for letter in "abcdef"]},
        {"components": [row("a"), row("a")]},
        {"flags": 1 << 15, "components": [{"type": 10, "content": "v2"}]},
    ):
        assert await api("POST", messages(stage.general), TEXT | body) == 50035
    stage.rest.interactions["t"] = Interaction(stage.general)
    modal = {"title": "t" * 46, "custom_id": "m", "components": [{"type": 10, "content": "text"}]}
    assert await api("POST", "/interactions/1/t/callback", {"type": 9, "data": modal}) == 50035
    for command in ({"name": "Capital", "description": "d"}, {"name": "long", "description": "d" * 101}):
        assert await api("PUT", "/applications/1/commands", [command]) == 50035


async def test_forums_and_webhooks(stage, api):
    forum = stage.world.add_channel(stage.guild, "help", FORUM)
    forum["available_tags"] = [{"id": "1", "name": "Solved", "moderated": False}]
    assert await api("POST", messages(forum), TEXT) == 50008
    post = stage.post(stage.alice, forum, "Printer", "help", tags=["Solved"])
    assert post["applied_tags"] == ["1"] and (await api("GET", f"{messages(post)}/{post['id']}"))["content"] == "help"
    assert await api("PATCH", f"/channels/{post['id']}", {"applied_tags": []}) == 50013
    assert "member" not in stage.say_by_webhook("Wren", post, "hi")
