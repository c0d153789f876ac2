"""These tests show how owners and managers choose what is read, and who may use it."""

from dataclasses import replace
from pathlib import Path

import pytest

from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.features.knowledge.service import Choices, Knowledge
from bot.features.knowledge.sources import sites
from bot.features.knowledge.sync import KnowledgeSync
from harness.in_process import MANAGER
from harness.knowledge import handbook
from rig.config import configure
from rig.knowledge import html, serving_a_site

START = "https://example.org/docs"


@pytest.fixture
async def site(monkeypatch):
    monkeypatch.setattr(sites, "PAUSE", 0)
    async with serving_a_site() as site:
        links = ("/docs/kiln.html", "/docs/blog/party.html")
        site.pages["/docs/"] = html("Studio", "Welcome to the studio's handbook.", *links)
        site.pages[links[0]] = html("Kiln", "Stoneware fires at cone six.")
        site.pages[links[1]] = html("Party", "We had cake in the summer.")
        yield site


async def titles(chat):
    knowledge = chat.core.features.get(Knowledge)
    (source,) = await knowledge.all_sources()
    return sorted(page.title for page in await knowledge.pages_of(source))


async def sync(chat, source):
    chat.start(collections=[source], knowledge=(source.name,))
    await chat.core.features.get(KnowledgeSync).settle()
    (stored,) = await chat.core.features.get(Knowledge).all_sources()
    await chat.core.features.get(KnowledgeSync).sync(stored)
    return await chat.core.features.get(Knowledge).status_of(stored)


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        ("*.md", "a/b/README.MD", True),
        ("*.md", "notes.mdx", False),
        ("drafts/*", "drafts/2024/old.md", True),
        ("drafts/*", "guides/drafts/old.md", False),
        ("drafts/*", "drafts.md", False),
        ("drafts", "guides/drafts/old.md", True),
        ("drafts/", "drafts/old.md", True),
        ("drafts", "redrafts/old.md", False),
        ("/index.md", "guides/index.md", False),
        ("./drafts/**", "drafts/old.md", True),
        ("drafts\\*", "drafts/old.md", True),
        ("**/old.md", "old.md", True),
        ("guides/**/*.md", "guides/a.md", True),
    ],
)
def test_a_pattern_matches_a_files_path(pattern, path, matches):
    assert KnowledgeSource(SourceKind.FOLDER, "", "", excludes=pattern).is_excluded(path) is matches


@pytest.mark.parametrize("start", [START, f"{START}/", f"{START}/llms.txt"])
@pytest.mark.parametrize("pattern", ["blog/*", "/blog/*", "/docs/blog", "blog", f"{START}/blog/"])
def test_a_pattern_matches_an_address_from_the_start_or_from_the_root(start, pattern):
    source = KnowledgeSource(SourceKind.SITE, "", start, excludes=pattern)
    assert source.is_excluded(f"{START}/blog/") and source.is_excluded(f"{START}/blog/party.html")
    assert source.admits(f"{START}/blogging.html") and source.admits(f"{START}/")


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_folders_patterns_count_at_once_and_also_for_what_a_page_includes(chat, tmp_path):
    source = handbook(tmp_path)
    folder = Path(source.location)
    (folder / "drafts").mkdir()
    (folder / "drafts/plan.md").write_text("# Plan\n\nWe buy a quokka.")
    (folder / "drafts/id_rsa").write_text("key")
    (folder / "notes.txt").write_text("Sweep the floor.")
    (folder / "kiln.md").write_text('# Kiln\n\nIt is hot.\n\n--8<-- "drafts/plan.md"\n')

    async def texts():
        return str([row["text"] for row in await chat.db.read(lambda sql: sql.fetch("SELECT text FROM passages"))])

    await sync(chat, source)
    everything = await titles(chat)
    assert "quokka" in await texts()
    status = await sync(chat, replace(source, includes="*.md", excludes="drafts/*"))
    assert await titles(chat) == ["Kiln", "Parking"] and list(status.problems) == ["kiln.md"]
    assert "quokka" not in await texts()
    await sync(chat, source)
    assert await titles(chat) == everything


@pytest.mark.slow
async def test_a_site_that_is_added_again_keeps_or_changes_what_it_leaves_out(chat, site):
    async def add(**choices):
        source = KnowledgeSource(SourceKind.SITE, "docs", f"{site.url}/docs/")
        site.served.clear()
        await (await chat.core.features.get(Knowledge).add(MANAGER, source, choices=Choices(**choices)))
        return await titles(chat)

    chat.start()
    assert await add() == ["Kiln", "Party", "Studio"]
    assert await add(excludes="blog/*") == await add() == ["Kiln", "Studio"]
    assert "kiln" in str(site.served) and "blog" not in str(site.served)
    assert await add(excludes="") == ["Kiln", "Party", "Studio"]


@pytest.mark.slow
async def test_a_site_is_crawled_through_pages_that_it_does_not_include(chat, site):
    source = KnowledgeSource(SourceKind.SITE, "docs", f"{site.url}/docs/")
    await sync(chat, replace(source, includes="blog/*"))
    assert await titles(chat) == ["Party"]
    await sync(chat, source)
    assert await titles(chat) == ["Kiln", "Party", "Studio"]


@pytest.mark.slow
@pytest.mark.embedded
async def test_a_source_is_kept_to_its_agent_and_lists_its_pages(stage):
    async def run(command, **options):
        return stage.answer(await stage.slash(stage.mod, stage.general, f"knowledge {command}", **options))

    tips = stage.world.add_channel(stage.guild, "tips")
    pin = stage.say(stage.mod, tips, "The studio key hangs in locker 41.", pinned=True)
    configure(stage, "openai")
    await stage.start()
    assert "No agent named" in await run("add", channel=tips, agent="holoworld")
    assert "give the site's `url`" in await run("add", channel=tips, exclude="blog/*")
    await run("add", channel=tips, agent="anthropic")
    assert "Only the agent **anthropic**" in await run("add", channel=tips)
    assert "no knowledge" in await run("search", text="studio key")
    await run("add", channel=tips, agent="*")
    assert "locker 41" in await run("search", text="studio key")
    assert f"{pin['id']}> · 34 characters" in await run("list", source="tips")
