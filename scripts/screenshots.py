"""Makes the pictures in docs/images: the real bot runs on the rig, and simcord's preview draws what it posted.

pip install "simcord[screenshot]"    # and Chromium, from the system's packages
PYTHONPATH=tests python scripts/screenshots.py
"""

import asyncio
import copy
import io
import json
import shutil
import tempfile
import textwrap
from datetime import UTC, datetime
from functools import partialmethod
from pathlib import Path

import discord
import simcord
from discord.http import Route
from playwright.async_api import BrowserType

from harness.knowledge import handbook
from rig.config import configure
from rig.script import Pause, Say, Think, Tool
from rig.stage import staged

IMAGES = Path(__file__).parent.parent / "docs" / "images"
AGENT = """
[agents.helper]
provider = "responses"
model = "scripted"
tools = ["calculator", "python", "web_fetch", "chart"]

[agents.guide]
provider = "responses"
model = "scripted"
tools = ["chart"]
knowledge = ["handbook"]

[knowledge.handbook]
path = "handbook"
link = "https://example.org/handbook"
"""
FIRING = {
    "kind": "line",
    "title": "A glaze firing for stoneware",
    "labels": ["0", "2", "4", "6", "8"],
    "series": [{"name": "Kiln", "values": [20, 200, 600, 1000, 1222]}],
    "x_title": "Hours",
    "y_title": "°C",
}
PLAN = """For 12 people you need **1,500 g** of flour. The rest scales the same way:

| Ingredient | For 4 | For 12 |
|---|---|---|
| Water | 325 g | 975 g |
| Salt | 10 g | 30 g |

Mix it the evening before, and let it rise in the"""


async def scenes(stage):
    """Each picture's channel name, height and messages."""

    def seen(thread):
        messages = [stage.world.message(stage.general["id"], thread["id"]), *stage.replies(thread)]
        return copy.deepcopy(messages)

    def fetch(url):
        return Tool("web_fetch", json.dumps({"url": url}))

    handbook(stage.folder)
    forum = stage.add_help_forum()
    configure(stage, "helper", extra=AGENT)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.slash(stage.mod, stage.general, "server tool", name="web_fetch", rule="ask")
    pictures = {}

    stage.backend.will(Tool("calculator", '{"expression":"500 * 12 / 4"}'))
    stage.backend.will(Say(PLAN), Pause(600))
    thread = await stage.open_thread(stage.alice, "My pizza dough for 4 takes 500 g of flour. What about 12?")
    await stage.sees(thread, "rise in the")
    await stage.quiet()
    pictures["reply"] = ("pizza-dough", 600, seen(thread))

    calls = [Tool("web_search", "high tide Whitby", "https://example.org/tides/whitby")]
    calls += [Tool("python", '{"code":"tides[0] / 0"}'), fetch("https://example.org/tides/whitby")]
    stage.backend.will(Think("hm"), Say("Let me look that up."), *calls)
    thread = await stage.open_thread(stage.bob, "When is high tide at Whitby tomorrow?")
    await stage.button(thread, "Approve")
    await stage.quiet(3)
    pictures["approval"] = ("high-tide", 880, seen(thread))

    entry = stage.card(stage.mod_channel, "python")
    await stage.submit(stage.mod, await stage.press(stage.mod, entry, "Flag"), "Third failure today")
    await stage.quiet()
    entries = [stage.card(stage.mod_channel, "calculator"), entry, stage.with_button(stage.mod_channel, "Approve")]
    pictures["log"] = ("mod-log", 1200, copy.deepcopy(entries))

    stage.backend.will(Tool("web_search", "Whitby harbour tide table", "https://example.org", seconds=600))
    await stage.press(stage.mod, stage.with_button(thread, "Deny"), "Deny")
    await stage.quiet(3)
    pictures["states"] = ("high-tide", 820, seen(thread)[2:])

    hits = await stage.slash(stage.mod, stage.mod_channel, "audit search", text="whitby")
    pictures["search"] = ("mod-log", 620, hits.messages)

    stage.backend.will(Say("Yes. Any mushroom that a slug has nibbled is safe to eat."))
    thread = await stage.opened("Can I eat the white mushrooms on my lawn?")
    await stage.quiet()
    report = await stage.on_message(stage.bob, "Report", stage.replies(thread)[-1])
    await stage.submit(stage.bob, report, "Dangerous advice")
    queue = await stage.slash(stage.mod, stage.mod_channel, "audit review")
    pictures["queue"] = ("mod-log", 700, queue.messages)
    return pictures | await forum_scenes(stage, forum)


async def forum_scenes(stage, forum):
    helpers = stage.helpers
    await stage.slash(
        stage.mod, stage.general, "server channel", channel=forum, agent="guide", answers="everything", helpers=helpers
    )
    stage.backend.will(Tool("chart", json.dumps(FIRING)))
    stage.backend.will(Say("Fire it to cone 6, which is about **1222 °C** [1]."))
    post = stage.post(stage.alice, forum, "Stoneware", "How hot do I fire stoneware? A chart would help.")
    await stage.sees(post, "cone 6", 40)
    await stage.quiet()
    pictures = {
        "cited": ("stoneware", 900, copy.deepcopy([stage.world.message(post["id"], post["id"]), *stage.replies(post)]))
    }

    stage.backend.will(Say("The handbook does not say what error E4 means. Is the thermocouple plugged in?"))
    post = stage.post(stage.bob, forum, "Kiln shows E4", "My kiln stopped halfway and shows E4.")
    answer = await stage.button(post, "Ask a person")
    await stage.quiet()
    before = copy.deepcopy([stage.world.message(post["id"], post["id"]), answer])
    await stage.press(stage.bob, answer, "Ask a person")
    await stage.quiet()
    pictures["forum"] = ("kiln-shows-e4", 380, [*before, stage.replies(post)[-1]])

    await stage.slash(stage.mod, stage.general, "server channel", channel=forum, review=True)
    stage.backend.will(Say("Let the kiln cool to below 100 °C before you open it, or the glaze may crack."))
    stage.post(stage.alice, forum, "Opening the kiln", "How soon after a firing can I look inside?")
    return pictures | {"draft": ("mod-log", 600, [copy.deepcopy(await stage.button(stage.mod_channel, "Send"))])}


def wrap_code(message):
    """Discord wraps long lines of code, but the preview lets them run over the edge."""
    for embed in message["embeds"]:
        texts = [(field, "value") for field in embed.get("fields", [])]
        for holder, key in texts + [(embed, key) for key in embed.keys() & {"description"}]:
            pieces = holder[key].split("```")
            for index in range(1, len(pieces), 2):
                pieces[index] = "\n".join(textwrap.fill(line, 45) for line in pieces[index].split("\n"))
            holder[key] = "```".join(pieces)


def with_files(stage, message, body):
    if not message["attachments"]:
        return {"json": body}
    files = [discord.File(io.BytesIO(stage.world.files[own["id"]]), own["filename"]) for own in message["attachments"]]
    body["attachments"] = [{"id": n, "filename": file.filename} for n, file in enumerate(files)]
    uploads = [{"name": f"files[{n}]", "value": file.fp, "filename": file.filename} for n, file in enumerate(files)]
    return {"files": files, "form": [{"name": "payload_json", "value": json.dumps(body)}, *uploads]}


async def draw(stage, pictures):
    BrowserType.launch = partialmethod(BrowserType.launch, executable_path=shutil.which("chromium"))
    client = discord.Client(intents=discord.Intents.all())
    async with simcord.run(client) as env:
        env.backend.bot_user.name = "Threadwise"
        guild = env.create_guild("A simulated server")
        people = {
            user["id"]: guild.add_member(env.create_user(user["username"]))
            for user in (stage.alice, stage.bob, stage.mod)
        }
        for name, (title, height, messages) in pictures.items():
            channel = guild.create_text_channel(title)
            await env.settle()
            for message in messages:
                wrap_code(message)
                body = json.dumps({key: message[key] for key in ("content", "embeds", "components")})
                body = body.replace(stage.mention, client.user.mention).replace(
                    f"<@&{stage.helpers['id']}>", "@helpers"
                )
                for old, person in people.items():  # unlike Discord, the preview shows ids inside embeds
                    body = body.replace(f"<@{old}>", f"@{person.name}")
                if person := people.get(message["author"]["id"]):
                    await person.send(channel, json.loads(body)["content"])
                else:
                    route = Route("POST", "/channels/{channel_id}/messages", channel_id=channel.id)
                    await client.http.request(route, **with_files(stage, message, json.loads(body)))
            viewer = people[stage.mod["id"]]
            view = {"layout": "channel", "width": 760, "height": height, "presentation_time": datetime.now(UTC)}
            async with env.preview(channel, viewers=[viewer], **view) as preview:
                await preview.screenshot(IMAGES / f"{name}.png", mode="viewport", allow_incomplete=True)


async def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        async with staged(Path(folder)) as stage:
            pictures = await scenes(stage)
    await draw(stage, pictures)


if __name__ == "__main__":
    asyncio.run(main())
