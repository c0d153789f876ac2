"""These tests cover which addresses a crawl reads, how it copes with a busy site, and what an upgrade reads again."""

from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web
from yarl import URL

from bot.domain import clock
from bot.domain.knowledge import Chunk, KnowledgeSource, Page, SourceKind
from bot.features.knowledge import sync
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sources import sites, visitor
from bot.features.knowledge.sources.frontier import Frontier
from bot.features.knowledge.sync import KnowledgeSync
from bot.store.knowledge import pages, visits
from harness.in_process import MANAGER
from rig.knowledge import html, serving_a_site

pytestmark = pytest.mark.slow

LATER = {"status": 429, "headers": {"Retry-After": "3600"}}


@pytest.fixture
async def site(monkeypatch):
    """Give a site that also answers with `site.answer(path)`, where that returns the arguments of a response."""
    monkeypatch.setattr(sites, "PAUSE", 0)
    monkeypatch.setattr(visitor, "WAITS", (0, 0))
    async with serving_a_site() as site:
        usual = site._response
        site.answer = lambda path: None
        site._response = lambda request, page: (
            web.Response(**answer) if (answer := site.answer(request.path)) else usual(request, page)
        )
        yield site


async def crawl(chat, address=None):
    """Sync the one source, which an address configures, and return how it then stands."""
    if address:
        chat.start(collections=[KnowledgeSource(SourceKind.SITE, "docs", address)], knowledge=("docs",))
        await chat.core.features.get(KnowledgeSync).settle()
    knowledge = chat.core.features.get(Knowledge)
    (source,) = await knowledge.all_sources()
    await chat.core.features.get(KnowledgeSync).sync(source)
    return await knowledge.status_of(source)


async def hits(chat, text):
    return await chat.core.features.get(Findings).search(
        await chat.core.features.get(Knowledge).all_sources(), text, 50
    )


async def found(chat, text="clay"):
    return sorted({URL(hit.key).path_qs for hit in await hits(chat, text)})


def clay(name, *links, head=""):
    return html(name, f"Clay for {name}.", *links).replace("<body>", f"<head>{head}</head><body>")


def canonical(address):
    return f'<link rel="canonical" href="{address}">'


async def test_a_passage_links_to_its_section_and_carries_its_folder(chat, site):
    site.pages = {"/docs/": html("Home", "Welcome.", "mac/install/")}
    site.pages["/docs/mac/install/"] = html("Install", "</p><h2 id='Über_(1)'>Homebrew</h2><p>Run brew.")
    await crawl(chat, f"{site.url}/docs/")
    (hit,) = await hits(chat, "brew")
    assert (hit.heading, URL(hit.url).fragment) == ("mac › Install › Homebrew", "Über_(1)")


async def test_a_page_is_indexed_under_its_canonical_address_if_that_can_be_read(chat, site):
    site.pages = {
        "/": html("Home", "Welcome.", "print", "alone", "wrong", "mirror", "a", "slash/", "stub"),
        "/print": clay("print", head=canonical("/kiln")),
        "/kiln": clay("kiln", head=canonical("/kiln")),
        "/alone": clay("alone", head=canonical("/missing")),
        "/wrong": clay("wrong", head=canonical("/")),
        "/mirror": clay("mirror", head=canonical("https://elsewhere.invalid/mirror")),
        "/a": clay("a", head=canonical("/b")),
        "/b": clay("b", head=canonical("/a")),
        "/slash/": clay("slash", head=canonical("/slash")),
        "/slash": ("/slash/",),
        "/stub": clay("stub", head='<meta http-equiv="refresh" content="0; url=glaze">'),
        "/glaze": clay("glaze"),
    }
    others = ["/b", "/glaze", "/kiln", "/mirror", "/slash/", "/wrong"]
    for address in (site.url, None):
        assert not (await crawl(chat, address)).problems
        assert await found(chat) == ["/alone", *others]
    site.pages["/missing"] = clay("missing")
    await crawl(chat)
    assert await found(chat) == sorted(["/missing", *others])


@pytest.mark.parametrize(
    ("paths", "kept"),
    [
        ("/1.9/a /1.10/a /next/a", "/1.10/a"),
        ("/en/dev/a.html /en/2.0/a.html /en/latest/a.html /en/stable/a.html", "/en/stable/a.html"),
        ("/10.x/a /10.x/b /10.x/ /next/a /a /", "/a / /10.x/b"),
        ("/a/index.md /a/ /b.md", "/a/ /b.md"),
        ("/setup /dev/setup", None),
        ("/releases/1.1/notes /releases/1.2/notes /python/3.11/ /python/3.12/ /2024/a /2025/a", None),
    ],
)
def test_of_a_page_in_several_versions_only_the_current_one_is_fetched(paths, kept):
    frontier = Frontier(100, is_excluded=lambda path: False)
    frontier.add(URL(f"https://example.org{path}") for path in paths.split())
    fetched = []
    while url := frontier.pop():
        frontier.versions.note_page(url)
        fetched.append(url.path)
    assert fetched == (kept or paths).split()


async def test_a_new_version_takes_the_place_of_the_old_one_which_is_named(chat, site):
    site.pages = {"/": html("Home", "Welcome.", "1.0/kiln", "2.0/kiln"), "/1.0/kiln": clay("one")}
    await crawl(chat, site.url)
    site.pages["/2.0/kiln"] = clay("two")
    status = await crawl(chat)
    assert await found(chat) == ["/2.0/kiln"] and list(status.problems) == [f"{site.url}/1.0/*"]


async def test_lists_within_lists_are_followed_and_the_whole_site_in_one_file_is_not(chat, site):
    site.pages = {
        "/llms.txt": "- [Kilns](/kilns/llms.txt)\n- [All](/llms-full.txt)",
        "/kilns/llms.txt": "- [Gas](gas/llms.txt)",
        "/kilns/gas/llms.txt": "- [Guide](guide.md)",
        "/llms-full.txt": "Clay, all of it.",
    }
    guide = {"text": "Clay, and [more](/more).", "headers": {"X-Robots-Tag": "noindex"}}
    site.answer = {"/kilns/gas/guide.md": guide, "/more": {"text": "Clay."}}.get
    for address in (f"{site.url}/llms.txt", None):
        await crawl(chat, address)
        assert await found(chat) == ["/kilns/gas/guide.md"]


async def test_the_sitemap_in_robots_txt_and_every_form_of_noindex_count(chat, site):
    site.pages = {
        "/robots.txt": f"Sitemap: {site.url}/pages.txt",
        "/pages.txt": "\n".join(f"{site.url}/{name}" for name in ("unlinked", "none", "header", "google")),
        "/": html("Home", "Welcome.", "genindex.html", "Special:Random", "index.php?title=Raku", "index.php?diff=2"),
        "/unlinked": clay("unlinked"),
        "/none": clay("none", head='<meta name="ROBOTS" content="None">'),
    }
    site.pages |= {path: clay(path) for path in ("/genindex.html", "/Special:Random", "/index.php?title=Raku")}
    site.answer = {
        "/header": {"text": "Clay one.", "headers": {"X-Robots-Tag": "noarchive, noindex"}},
        "/google": {"text": "Clay two.", "headers": {"X-Robots-Tag": "googlebot: noindex"}},
    }.get
    await crawl(chat, site.url)
    assert await found(chat) == ["/google", "/index.php?title=Raku", "/unlinked"]


@pytest.mark.parametrize(
    ("start", "folder", "is_widened"),
    [
        ("/docs/intro", 404, True),
        ("/docs/begin/intro/", 403, True),
        ("/docs/Main_Page", ("/docs/Main_Page",), True),
        ("/docs/Kiln", ("/docs/Main_Page",), False),
        ("/docs/intro", html("Docs", "Welcome."), False),
    ],
)
async def test_a_single_page_gives_the_site_around_it_or_names_the_address(chat, site, start, folder, is_widened):
    site.pages = {"/": clay("home"), "/blog": clay("blog"), "/docs/": folder, "/docs/raku": clay("raku")}
    site.pages |= {path: html(path, "Welcome.", "/docs/raku", "/blog") for path in (start, "/docs/Main_Page")}
    for address in (site.url + start, None):
        status = await crawl(chat, address)
        assert await found(chat) == (["/docs/raku"] if is_widened else [])
        assert str(status.problems.get(site.url + start)).endswith(f"give {site.url}/docs/") is not is_widened


@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 429},
        {"status": 429, "headers": {"Retry-After": "0.1"}},
        {"status": 503, "headers": {"Retry-After": "x"}},
    ],
)
async def test_a_crawl_waits_out_a_busy_site(chat, site, refusal):
    site.pages = {"/": clay("home", "a"), "/a": clay("a")}
    refusals = {path: [refusal, refusal] for path in ("/robots.txt", "/", "/a")}
    site.answer = lambda path: refusals[path] and refusals[path].pop()
    status = await crawl(chat, site.url)
    assert await found(chat) == ["/", "/a"] and not status.source.problem


@pytest.mark.both_engines
async def test_a_crawl_goes_on_where_it_stopped_also_after_a_restart(chat, site):
    names = [f"/{number}" for number in range(8)]
    site.pages = {"/": clay("home", "/moved", "/missing", *names), "/moved": ("/new",), "/new": clay("new", "/deep")}
    site.pages |= {name: clay(name) for name in (*names, "/deep")}
    site.answer = lambda path: len(site.served) >= 6 and LATER
    for _ in range(2):  # the second time, every page is known and only has to be checked
        for is_last in (False, False, True):
            site.served.clear()
            status = await crawl(chat, site.url)
            assert ("fewer requests" not in str(status.source.problem)) is is_last
        assert status.source.pages == 11 and not await chat.db.read(visits.of_source, status.source.id)


async def test_a_stopped_crawl_is_due_again_when_the_site_says_so(chat, site):
    site.pages = {"/": clay("home", "a")}
    site.answer = {"/a": {"status": 429, "headers": {"Retry-After": formatdate(clock.now() + 7200)}}}.get
    source = (await crawl(chat, site.url)).source
    assert chat.core.features.get(KnowledgeSync)._resume_after[source.id] == pytest.approx(7200, abs=120)
    assert not sync._is_due(source, 0, 7200) and sync._is_due(source, 0, 1e-9)


async def test_gone_pages_go_though_the_crawl_stops_and_one_busy_page_does_not_stop_it_twice(chat, site):
    site.pages = {name: clay(name) for name in ("/gone", "/moved", "/busy", "/last")}
    site.pages["/"] = html("Home", "Welcome.", *site.pages)
    await crawl(chat, site.url)
    site.pages |= {"/gone": 404, "/moved": ("/new",), "/new": clay("new"), "/busy": 429, "/last": 410}
    assert "fewer requests" in str((await crawl(chat)).source.problem)
    assert await found(chat) == ["/busy", "/last", "/new"]
    site.pages["/new"] = 404
    status = await crawl(chat)
    assert await found(chat) == ["/busy"] and not status.source.problem
    assert "fewer requests" in str(status.problems[f"{site.url}/busy"])


async def test_a_gone_page_goes_from_a_site_that_has_no_end(chat, site, monkeypatch):
    monkeypatch.setattr(sites, "MAX_PAGES", 3)
    site.pages = {f"/{day}": html("Calendar", f"Day {day}.", f"/{day + 1}") for day in range(9)}
    site.pages |= {"/": html("Home", "Welcome.", "offer", "0"), "/offer": clay("offer")}
    await crawl(chat, site.url)
    assert await found(chat) == ["/offer"]
    site.pages |= {"/": html("Home", "Welcome.", "0"), "/offer": 404}
    assert "more than 3 pages" in str((await crawl(chat)).source.problem) and await found(chat) == []


async def test_large_downloads_do_not_end_a_crawl(chat, site, monkeypatch):
    monkeypatch.setattr(visitor, "MAX_BYTES", 1000)
    downloads = {f"/get/{number}": "x" * 2000 for number in range(12)}
    site.pages = {"/": html("Home", "Welcome.", *downloads, "setup.msi", "last"), "/last": clay("last"), **downloads}
    status = await crawl(chat, site.url)
    assert await found(chat) == ["/last"] and not status.source.problem and "/setup.msi" not in dict(site.served)
    assert "larger than" in str(status.problems[f"{site.url}/get/11"])


async def upgrade(chat):
    """Run the statement with which the migration has every page read again."""
    (migration,) = Path(__file__).parents[3].glob("migrations/*_new_readers.sql")
    await chat.db.write(lambda sql: sql.execute(migration.read_text().split(";")[-2]))


@pytest.mark.both_engines
async def test_an_upgrade_reads_an_unchanged_site_again_and_answers_meanwhile(chat, site):
    site.pages = {"/": clay("home", "a"), "/a": clay("a")}
    source = (await crawl(chat, site.url)).source
    key = f"{site.url}/a"
    version = (await chat.db.read(pages.known, source.id))[key].version
    as_once_read = Page(key, version, chunks=(Chunk("A", "Porcelain"),))
    await chat.core.features.get(KnowledgeSync)._page_writer.file(source, as_once_read, 0)
    await crawl(chat)
    await upgrade(chat)
    assert await found(chat, "porcelain") == ["/a"]
    await crawl(chat)
    assert await found(chat, "porcelain") == [] and await found(chat) == ["/", "/a"]
    await crawl(chat)
    assert site.served[-2:] == [("/", 304), ("/a", 304)]


async def test_an_upgrade_cuts_an_uploaded_file_anew(chat):
    rows = [f"| Model {number} of the workshop series | yes |" for number in range(40)]
    texts = ["\n".join(["| Kiln | Raku |", "|---|---|", *rows[:20]]), "\n".join([*rows[20:], "| Vesuvio | no |"])]
    upload = Page("kilns.xlsx", "", "Kilns", chunks=tuple(Chunk("Kilns › Gas", text) for text in texts))
    chat.start()
    await (await chat.core.features.get(Knowledge).add(MANAGER, KnowledgeSource(SourceKind.FILE, "k", "k"), upload))
    assert "Raku" not in (await hits(chat, "Vesuvio"))[0].text
    await upgrade(chat)
    await crawl(chat)
    (hit,) = await hits(chat, "Vesuvio")
    assert hit.heading == "Kilns › Gas" and hit.text.startswith("| Kiln | Raku |")
    assert set(rows) < {line for own in await hits(chat, "model") for line in own.text.splitlines()}
