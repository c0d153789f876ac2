"""A folder of documentation: which files are pages, what they may include, and where they are cited."""

import pytest

from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.features.knowledge.discord_ui.render import status_lines
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sources.folder_files import is_a_page, list_folder
from bot.features.knowledge.sources.generators import Generator, Publication, publication_of
from bot.features.knowledge.sync import KnowledgeSync

SITE = "https://example.org/"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def sync(chat, tmp_path):
    """Writes files into the folder `docs`, syncs it, and gives the sync's progress and the source's status."""
    source = KnowledgeSource(SourceKind.FOLDER, "docs", str(tmp_path / "docs"), SITE)
    chat.start(collections=[source], knowledge=("docs",))

    async def run(files):
        write(tmp_path / "docs", files)
        await chat.core.features.get(KnowledgeSync).settle()
        (stored,) = await chat.core.features.get(Knowledge).all_sources()
        progress = await chat.core.features.get(KnowledgeSync).sync(stored)
        return progress, await chat.core.features.get(Knowledge).status_of(stored)

    return run


async def found(chat, text):
    among = await chat.core.features.get(Knowledge).all_sources()
    return sorted(
        await chat.core.features.get(Findings).search(among, text, 20), key=lambda hit: (hit.key, hit.position)
    )


@pytest.mark.parametrize(
    ("generator", "link", "key", "fields", "path"),
    [
        ("OTHER", "b", "a/new kiln.md", {}, "b/a/new%20kiln.md"),
        ("OTHER", "{stem}", "01-a/kiln.md", {}, "01-a/kiln"),
        ("OTHER", "{stem}", "a/index.md", {}, "a"),
        ("OTHER", "{stem}/", "index.md", {}, ""),
        ("OTHER", "{stem}.html", "index.md", {}, "index.html"),
        ("OTHER", "{stem}.html", "a/index.md", {}, "a/index.html"),
        ("OTHER", "{stem}", "a/b.md", {"slug": "/c/d"}, "c/d"),
        ("OTHER", "", "a/b.md", {"permalink": "/c.html"}, "c.html"),
        ("MKDOCS", "", "a/b.md", {"slug": "c"}, "a/b/"),
        ("MKDOCS", "", "a/README.md", {}, "a/"),
        ("MKDOCS", "{stem}/", "a/b.pdf", {}, "a/b.pdf"),
        ("SPHINX", "", "a/b.rst", {}, "a/b.html"),
        ("SPHINX", "{stem}/", "a/index.rst", {}, "a/"),
        ("DOCUSAURUS", "", "02-guides/01-a.md", {}, "guides/a"),
        ("DOCUSAURUS", "", "2026-01-notes/1.2-notes.md", {}, "2026-01-notes/1.2-notes"),
        ("DOCUSAURUS", "", "a/b.md", {"id": "c"}, "a/c"),
        ("DOCUSAURUS", "", "a/b.md", {"id": "c", "slug": "d"}, "a/d"),
        ("DOCUSAURUS", "docs", "a/b.md", {"slug": "/"}, "docs/"),
        ("DOCUSAURUS", "", "kiln/kiln.mdx", {"id": "c"}, "kiln"),
        ("STARLIGHT", "", "a/b.md", {"slug": "c"}, "c/"),
        ("STARLIGHT", "", "My Kiln/v1.2.md", {}, "my-kiln/v12/"),
        (
            "DOCUSAURUS",
            "us/kiln/blob/main/docs",
            "01-a/README.md",
            {"slug": "/c"},
            "us/kiln/blob/main/docs/01-a/README.md",
        ),
    ],
)
def test_where_a_page_is_published(generator, link, key, fields, path):
    assert Publication(SITE + link, Generator[generator]).address_of(key, fields) == SITE + path


def test_a_wikis_pages_have_no_folders_and_a_folder_without_a_link_has_no_addresses():
    wiki = Publication("https://github.com/us/kiln/wiki")
    assert wiki.address_of("a/Some-Page.md", {}) == "https://github.com/us/kiln/wiki/Some-Page"
    assert wiki.is_only_included("_Sidebar.md") and Publication("").address_of("a.md", {"slug": "/b"}) == ""


@pytest.mark.parametrize(
    ("files", "folder", "key", "path"),
    [
        ({"mkdocs.yml": ""}, "docs", "01-a.md", "01-a/"),
        ({"mkdocs.yml": ""}, "", "docs/01-a.md", "01-a/"),
        ({"docusaurus.config.ts": ""}, "docs", "01-a.md", "a"),
        ({"docusaurus.config.ts": ""}, "", "docs/01-a.md", "docs/a"),
        ({"astro.config.mjs": ""}, "src/content/docs", "A.md", "a/"),
        ({"docs/conf.py": "", "docs/index.md": ""}, "docs", "a.md", "a.html"),
        ({"source/conf.py": "", "source/index.rst": ""}, "", "source/a.rst", "a.html"),
        ({"docs/b/_category_.json": ""}, "docs", "01-a.md", "a"),
        ({"docs/b.md": "---\nsidebar_position: 2\n---"}, "docs", "01-a.md", "a"),
        ({"docs/b.md": "!!! note"}, "docs", "01-a.md", "01-a/"),
        ({}, "docs", "a.rst", "a.html"),
        ({}, "docs", "01-a.md", "01-a.md"),
    ],
)
def test_the_generator_is_told_by_its_config_file_or_by_the_pages(tmp_path, files, folder, key, path):
    write(tmp_path, files)
    write(tmp_path / folder, {key: "Text."})
    publication = publication_of(tmp_path / folder, list_folder(tmp_path / folder).files, SITE)
    assert publication.address_of(key, {}) == SITE + path


def test_styles_scripts_and_catalogues_are_no_pages():
    pages = ["a.md", "styles.md", "api.yaml", "rules.pdf", "examples/bot.py", "scan.png"]
    others = ["a.css", "js/a.js", "conf.py", "Makefile", "ja/a.po", "_templates/a.html", "a/_category_.yml", "a.svg"]
    assert [path for path in pages + others if is_a_page(f"docs/{path}", is_in_a_site=False)] == pages
    assert not is_a_page("docs/scan.png", is_in_a_site=True)


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_passage_has_its_folder_its_anchor_and_its_place_also_after_an_edit(chat, sync):
    care = "## Über care\n\nSweep the clay out.\n"
    await sync({"../mkdocs.yml": "", "macos/first-steps.md": care})
    (before,) = await found(chat, "clay")
    assert (before.heading, before.url) == ("macos › First steps › Über care", f"{SITE}macos/first-steps/#uber-care")
    await sync({"macos/first-steps.md": f"## Über care\n\nBuy clay.\n\n{care}"})
    first, second = await found(chat, "clay")
    assert (first.text, second.id, second.url) == ("Buy clay.", before.id, f"{before.url}_1")


async def test_a_page_is_read_again_when_what_it_includes_comes_changes_or_goes(chat, sync, tmp_path):
    _, status = await sync({"a.mdx": "import Part from './_part.md';\n\nClay.\n\n<Part />", "b.md": "Other."})
    assert "_part.md was not read" in str(status.problems["a.mdx"])
    for glaze in ("Celadon", "Tenmoku glaze"):
        progress, status = await sync({"_part.md": glaze})
        assert (progress.read, status.problems) == (1, {})
        assert [(hit.key, hit.text) for hit in await found(chat, glaze)] == [("a.mdx", f"Clay.\n\n{glaze}")]
    assert (await sync({}))[0].read == 0
    (tmp_path / "docs/_part.md").unlink()
    await sync({})
    assert await found(chat, "tenmoku") == []


@pytest.mark.slow
@pytest.mark.parametrize(("page", "syntax"), [("a.md", '--8<-- "{}"\n\n'), ("a.rst", ".. literalinclude:: {}\n\n")])
async def test_no_include_reaches_keys_hidden_files_or_anything_outside(chat, sync, tmp_path, page, syntax):
    write(tmp_path, {"outside.md": "Celadon.", "docs/.hidden.md": "Celadon.", "docs/kiln.toml": "Celadon."})
    write(tmp_path, {"docs/notes.txt": "PASSWORD=celadon-9", "docs/start.sh": "TOKEN=celadon-12345"})
    (tmp_path / "docs/link.md").symlink_to(tmp_path / "outside.md")
    targets = ["start.sh", "notes.txt", "kiln.toml", ".hidden.md", "link.md", "../outside.md", tmp_path / "outside.md"]
    _, status = await sync({page: "Clay.\n\n" + "".join(map(syntax.format, targets))})
    assert [hit.text for hit in await found(chat, "clay celadon")] == ["Clay."]
    assert str(status.problems[page]) == (
        "the included file start.sh was not read (it looks like a file of keys or passwords), nor were 6 more"
    )


async def test_a_key_in_a_heading_does_not_reach_the_link(chat, sync):
    await sync({"a.md": "# Kilns\n\n## Use AKIAABCDEFGHIJKLMNOP\n\nClay."})
    assert [hit.url for hit in await found(chat, "clay")] == [f"{SITE}a.md"]


async def test_a_draft_is_left_out_and_a_page_that_lost_much_is_counted(chat, sync):
    lost = "# FAQ\n\nClay.\n\nexport const faq = [\n" + '  "This answer is only in a list.",\n' * 60 + "];"
    _, status = await sync({"a-draft.md": "---\ndraft: true\n---\nClay.", "faq.mdx": lost})
    assert [hit.key for hit in await found(chat, "clay")] == ["faq.mdx"]
    assert list(status.problems) == ["faq.mdx", "a-draft.md"]
    assert "⚠️ Much of the text of 1 page was not kept." in status_lines(status)
