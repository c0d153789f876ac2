"""Folders and sites on their way into the knowledge."""

import asyncio
import shutil
from pathlib import Path

import docx
import pytest

from bot.domain.errors import Refusal, RequestRefused
from bot.domain.fairness import queue_lengths
from bot.domain.knowledge import Chunk, Embeddings, KnowledgeSource, Page, SourceKind
from bot.domain.phrases import Phrase, verbatim
from bot.domain.rules import Shards
from bot.features.knowledge import page_writer, service
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sources import folder_files, folders, sites
from bot.features.knowledge.sync import KnowledgeSync, Progress
from bot.store import transfer
from harness.in_process import GUILD, MANAGER, MOD, until
from harness.knowledge import Topics, handbook
from rig.knowledge import html, serving_a_site


@pytest.fixture
async def site(monkeypatch):
    monkeypatch.setattr(sites, "PAUSE", 0)
    async with serving_a_site() as site:
        yield site


async def synced(chat, source=None):
    """What the sync did, and how the source then stands."""
    if source:
        chat.start(collections=[source], knowledge=(source.name,))
        await chat.core.features.get(KnowledgeSync).settle()
    (stored,) = await chat.core.features.get(Knowledge).all_sources()
    return await chat.core.features.get(KnowledgeSync).sync(stored), await chat.core.features.get(Knowledge).status_of(
        stored
    )


async def found(chat, text):
    return sorted(
        hit.key
        for hit in await chat.core.features.get(Findings).search(
            await chat.core.features.get(Knowledge).all_sources(), text, 20
        )
    )


def upload(name, *texts):
    return KnowledgeSource(SourceKind.FILE, name, name), Page(name, "", chunks=tuple(Chunk(name, t) for t in texts))


@pytest.mark.slow
@pytest.mark.both_engines
async def test_only_what_has_changed_is_read_and_a_missing_folder_keeps_its_pages(chat, tmp_path):
    source = handbook(tmp_path)
    assert (await synced(chat, source))[0] == Progress(read=2)
    Path(source.location, "kiln.md").write_text("Raku is quick.")
    assert (await synced(chat))[0] == Progress(read=1, unchanged=1)
    shutil.rmtree(source.location)
    _, status = await synced(chat)
    assert "No such file" in str(status.source.problem) and await found(chat, "raku bicycles") == [
        "kiln.md",
        "parking.md",
    ]
    chat.start()
    await chat.core.features.get(KnowledgeSync).settle()  # as a command does that is run without the bot's settings
    assert await chat.db.read(transfer.count, "passages") == 2
    await chat.core.features.get(KnowledgeSync).settle(prune=True)
    assert await chat.db.read(transfer.count, "passages") == 0


@pytest.mark.slow
async def test_every_kind_of_file_is_read_or_named(chat, tmp_path):
    source = handbook(tmp_path)
    folder = Path(source.location)
    (folder / "deep").mkdir()
    document = docx.Document()
    document.add_paragraph("Celadon is green.")
    document.save(folder / "deep/glaze.docx")
    (folder / "page.html").write_text(html("Celadon", "It needs a reducing fire, and some iron."))
    (folder / "old.txt").write_text("Celadon came from China.", encoding="utf-16")
    for name, data in {
        "logo.png": b"\x89PNG....",
        "empty.md": b"",
        "torn.pdf": b"%PDF-1.7 x",
        ".env": b"celadon",
    }.items():
        (folder / name).write_bytes(data)
    (tmp_path / "outside.md").write_text("celadon")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    _, status = await synced(chat, source)
    assert await found(chat, "celadon") == ["deep/glaze.docx", "old.txt", "page.html"]
    assert sorted(status.problems) == ["empty.md", "link.md", "logo.png", "torn.pdf"] and not status.source.problem


@pytest.mark.slow
@pytest.mark.both_engines
async def test_keys_and_settings_are_named_and_leave_an_index_that_had_them(chat, tmp_path, monkeypatch):
    source = handbook(tmp_path)
    folder = Path(source.location)
    for name in ("credentials.json", "notes.txt", ".env"):
        (folder / name).write_text("DB_PASSWORD=celadon-9")
    (folder / "secrets.md").write_text("Keep the celadon recipe out of the repository.")
    with monkeypatch.context() as older:
        older.setattr(folders, "_SCREENING", 0)
        older.setattr(folder_files, "why_withheld_by_name", lambda name: "")
        older.setattr(folders, "why_withheld_by_content", lambda name, data: "")
        await synced(chat, source)
    assert await found(chat, "celadon") == ["credentials.json", "notes.txt", "secrets.md"]
    (folder / "..data").mkdir()
    (folder / "..data/mounted.md").write_text("Celadon is green.")
    for name, target in {
        "hidden.md": ".env",
        "alias.md": "credentials.json",
        "mounted.md": "..data/mounted.md",
    }.items():
        (folder / name).symlink_to(target)
    _, status = await synced(chat)
    assert await found(chat, "celadon") == ["mounted.md", "secrets.md"]
    assert sorted(status.problems) == ["alias.md", "credentials.json", "hidden.md", "notes.txt"]
    assert (await synced(chat))[0].read == 0


@pytest.mark.slow
async def test_a_file_of_settings_is_read_if_the_owner_names_it(chat, tmp_path):
    (tmp_path / "kiln.env").write_text("GLAZE=celadon\nCONE=6")
    await synced(chat, KnowledgeSource(SourceKind.FOLDER, "kiln", str(tmp_path / "kiln.env")))
    assert await found(chat, "celadon") == ["kiln.env"]


FORM = '<form method="post"><input name="user"><input type="password"></form>'
STUDIO = {
    "/": html("Home", "Clay is everywhere in this studio.", "drying", "firing", "glazing", "login"),
    "/drying": html("Drying", "Clay dries slowly in the winter.", "shrinking"),
    "/shrinking": html("Shrinking", "Clay shrinks as it dries out."),
    "/firing": html("Firing", "Clay turns to stone in the kiln."),
    "/glazing": html("Glazing", "Clay takes a glaze after its first fire."),
    "/login": html("Sign in", FORM),
}
WALLS = {
    "a password form": lambda number: html("Studio", f"Please show who you are. {FORM}"),
    "one body": lambda number: html("Members", "Go on with your company's account."),
    "a token": lambda number: html("Members", f"Go on with your company's account. Request f{number}a9", "/"),
    "noindex": lambda number: html("Members", "Go on.").replace("<body>", '<meta name="robots" content="noindex">'),
    "a redirect": lambda number: ("/login",),
}


@pytest.mark.slow
@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("closed", [list(STUDIO)[:-1], ["/drying", "/firing", "/glazing"]], ids=["all", "some"])
async def test_a_login_in_place_of_known_pages_fails_the_sync_and_keeps_them(chat, site, wall, closed):
    site.pages = STUDIO
    _, status = await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", site.url))
    assert not status.source.problem and status.problems == {f"{site.url}/login": Phrase("it asks for a login")}
    site.pages = STUDIO | {path: WALLS[wall](number) for number, path in enumerate(closed)}
    for _ in range(2):
        _, status = await synced(chat)
        assert "login" in str(status.source.problem) and len(await found(chat, "clay")) == status.source.pages == 5
    site.pages = STUDIO
    _, status = await synced(chat)
    assert not status.source.problem and len(status.problems) == 1 and status.source.pages == 5


@pytest.mark.slow
async def test_pages_that_were_alike_may_change_alike(chat, site):
    def versions(text):
        return {f"/v{number}": html(f"Manual {number}", text) for number in range(4)}

    site.pages = versions("Clay dries slowly.")
    site.pages["/"] = html("Home", "Pick a version.", *site.pages)
    await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", site.url))
    site.pages |= versions("Porcelain dries slowly.")
    _, status = await synced(chat)
    assert not status.source.problem and len(await found(chat, "porcelain")) == 4


@pytest.mark.slow
async def test_a_page_goes_though_the_site_answers_for_it_with_its_front_page(chat, site):
    site.pages = STUDIO
    await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", site.url))
    home = html("Home", "Clay is all over this studio.", "drying", "firing", "login")
    site.pages = STUDIO | {"/": home, "/glazing": home}
    _, status = await synced(chat)
    assert not status.source.problem and status.source.pages == 4


@pytest.mark.slow
async def test_the_running_bot_syncs_at_its_start_and_a_question_waits_for_that(chat, tmp_path, monkeypatch):
    monkeypatch.setattr("bot.features.knowledge.retriever.PATIENCE", 120)  # a busy machine starts its worker slowly
    chat.start(collections=[handbook(tmp_path)], knowledge=("handbook",))
    await chat.core.features.get(KnowledgeSync).settle()
    chat.tasks.spawn(chat.core.features.get(KnowledgeSync).run(Shards()))
    await chat.ask("stoneware?")
    assert "1222" in chat.model.read()[0]


@pytest.mark.slow
async def test_a_crawl_stays_under_its_address_obeys_robots_and_asks_only_for_changes(chat, site):
    links = ["a#top", "secret", "/blog", "moved", "away", "gone", "logo.png", "?page=2", "index.html", "mailto:a@b.c"]
    site.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /docs/secret\n",
        "/docs": ("/docs/",),
        "/docs/": html("Home", "Clay is everywhere in this studio.", *links),
        "/docs/a": html("A", "Clay dries slowly in the winter.", "b"),
        "/docs/b": html("B", "Clay shrinks as it dries out."),
        "/docs/moved": ("/docs/b",),
        "/docs/away": ("/blog",),
    }
    site.pages["/docs/index.html"] = site.pages["/docs/"]
    _, status = await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", f"{site.url}/docs"))
    assert await found(chat, "clay") == [f"{site.url}/docs/{name}" for name in ("", "a", "b")]
    assert {"/blog", "/docs/secret", "/docs/logo.png", "/docs/?page=2"}.isdisjoint(dict(site.served))
    assert "robots.txt" in str(status.problems[f"{site.url}/docs/secret"])

    site.pages |= {"/docs/a": 503, "/docs/b": html("B", "Porcelain shrinks the most of all.")}
    _, status = await synced(chat)
    assert ("/docs/", 304) in site.served and "503" in str(status.problems[f"{site.url}/docs/a"])
    assert len(await found(chat, "winter")) == len(await found(chat, "porcelain")) == 1

    site.pages["/docs/"] = 500
    _, status = await synced(chat)
    assert "500" in str(status.source.problem) and status.source.pages == 3
    site.pages["/docs/"] = html("Home", "Nothing is left of the clay.")
    _, status = await synced(chat)
    assert (status.source.problem, status.source.pages) == (None, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sitemap.xml", "llms.txt"])
async def test_a_listing_gives_its_pages_and_no_others(chat, site, name):
    site.pages = {
        "/sitemap.xml": f"<sitemapindex><sitemap><loc>{site.url}/more.xml</loc></sitemap></sitemapindex>",
        "/more.xml": f"<urlset><url><loc>{site.url}/a</loc></url></urlset>",
        "/llms.txt": "# Studio\n\n- [One](/a): a page\n- [Two](https://elsewhere.invalid/b)\n",
        "/a": html("A", "Clay dries slowly in the winter.", "/b"),
        "/b": html("B", "Clay shrinks as it dries out."),
    }
    await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", f"{site.url}/{name}"))
    await synced(chat)
    assert await found(chat, "clay") == [f"{site.url}/a"]


@pytest.mark.slow
async def test_an_endless_site_is_cut_short_and_says_so(chat, site, monkeypatch):
    monkeypatch.setattr(sites, "MAX_PAGES", 5)
    site.pages = {f"/{n or ''}": html("Page", f"This is page {n} of the clay book.", f"/{n + 1}") for n in range(50)}
    _, status = await synced(chat, KnowledgeSource(SourceKind.SITE, "docs", site.url))
    assert status.source.pages == 5 and "more than 5 pages" in str(status.source.problem)


@pytest.mark.parametrize(
    ("pages", "why"),
    [
        ({}, "404"),
        ({"/robots.txt": 503}, "robots.txt"),
        ({"/robots.txt": "User-agent: threadwise\nDisallow: /"}, "robots.txt"),
        ({"/docs/": ("/docs/",)}, "too many"),
        ({"/docs/": ("/login",)}, "not under it"),
    ],
)
async def test_a_site_of_which_nothing_can_be_read_is_not_added(chat, site, pages, why):
    chat.start()
    site.pages = pages
    status = await (
        await chat.core.features.get(Knowledge).add(
            MANAGER, KnowledgeSource(SourceKind.SITE, "docs", f"{site.url}/docs/")
        )
    )
    assert why in str(status.source.problem) and await chat.core.features.get(Knowledge).all_sources() == []
    assert "nothing could be read" in str((await chat.core.audit.changes(GUILD, 1))[0].what)


async def test_a_source_that_waits_for_its_turn_is_on_record_and_holds_up_no_question(chat, monkeypatch):
    async def endless(*arguments):
        await asyncio.Event().wait()
        yield

    monkeypatch.setattr(sites, "read_site", endless)
    chat.start()
    knowledge, sync = chat.core.features.get(Knowledge), chat.core.features.get(KnowledgeSync)
    for name in ("first", "second"):
        await knowledge.add(MANAGER, KnowledgeSource(SourceKind.SITE, name, f"https://{name}.example/"))
    await until(lambda: queue_lengths()["knowledge_new"])
    assert [bool(sync.first_sync_of(source)) for source in await knowledge.all_sources()] == [True, False]
    assert len(await chat.core.audit.changes(GUILD, 1)) == 2


@pytest.mark.both_engines
async def test_a_servers_uploads_are_bounded_replaced_by_name_and_unused_once_it_removes_the_bot(chat, monkeypatch):
    monkeypatch.setattr(page_writer, "MAX_PASSAGES", 3)
    monkeypatch.setattr(service, "MAX_SOURCES", 2)
    chat.start()
    add = chat.core.features.get(Knowledge).add
    with pytest.raises(Refusal, match="Manage Server"):
        await add(MOD, *upload("a.md", "clay"))
    await (await add(MANAGER, *upload("a.md", "clay", "slip")))
    await (await add(MANAGER, *upload("a.md", "clay", "glaze")))
    too_many = await (await add(MANAGER, *upload("b.md", "raku", "salt")))
    assert "Remove a source" in str(too_many.source.problem)
    assert (await found(chat, "slip raku"), await found(chat, "glaze")) == ([], ["a.md"])
    await (await add(MANAGER, *upload("b.md", "raku")))
    with pytest.raises(Refusal, match="2 sources"):
        await add(MANAGER, *upload("c.md", "salt"))
    await chat.core.eraser.leave_if(lambda guild_id: guild_id == GUILD)
    assert await chat.core.features.get(Knowledge).all_sources() == []


async def test_a_passage_that_is_too_long_for_the_model_is_embedded_by_its_beginning(chat, tmp_path):
    class Strict(Topics):
        async def embed(self, texts):
            if max(map(len, texts)) > 300:
                raise RequestRefused(verbatim("The input is too large."))
            return await super().embed(texts)

    source = handbook(tmp_path)
    Path(source.location, "kiln.md").write_text("Stoneware is dense. " * 40)
    chat.start(collections=[source], embeddings=(Strict(), Embeddings("topics")))
    await chat.core.features.get(KnowledgeSync).settle()
    await chat.core.features.get(Indexer).complete((await synced(chat))[1].source)
    assert "kiln.md" in await found(chat, "pottery")
