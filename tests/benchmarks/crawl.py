"""Crawls a built documentation site on loopback, and checks the stored passages against its HTML.

    python -m benchmarks.crawl FOLDER [--start PATH]

The checks use none of the bot's readers. They parse each file themselves, and compare text without its markup.
"""

import argparse
import asyncio
import os
import re
import sqlite3
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from aiohttp import web
from lxml import html


def file_at(folder, path):
    """Find the file that a static host serves for a path."""
    inside = folder / path.strip("/")
    return next((own for own in (inside, inside / "index.html", Path(f"{inside}.html")) if own.is_file()), None)


async def crawl(folder, start):
    """Run `knowledge sync` on the site, and return each passage's page, anchor, headings and text."""

    async def serve(request):
        if (file := file_at(folder, request.path)) is None:
            raise web.HTTPNotFound
        return web.FileResponse(file)

    app = web.Application()
    app.router.add_get("/{path:.*}", serve)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    with tempfile.TemporaryDirectory() as home:
        settings = {"KNOWLEDGE": f"http://127.0.0.1:{runner.addresses[0][1]}{start}", "EMBEDDINGS": "none"}
        settings |= {"OPENAI_API_KEY": "unused", "MODEL": "unused", "PYTHONPATH": str(Path(__file__).parents[2])}
        command = (sys.executable, "-m", "bot", "knowledge", "sync")
        process = await asyncio.create_subprocess_exec(*command, cwd=home, env={"PATH": os.environ["PATH"], **settings})
        await process.wait()
        await runner.cleanup()
        return stored_passages(home)


def stored_passages(home):
    with closing(sqlite3.connect(next(Path(home).rglob("*.db")))) as database:
        query = "SELECT url, anchor, heading, text FROM passages JOIN pages p ON p.id = page_id ORDER BY p.id, position"
        return database.execute(query).fetchall()


@cache
def parsed(file):
    page = html.document_fromstring(file.read_bytes(), html.HTMLParser(encoding="utf-8"))
    for line_break in page.iter("br"):
        line_break.tail = f"\n{line_break.tail or ''}"
    return page


def lines_of(text):
    """Return a text's lines without blank ones, fences, indentation or the marks of a quote."""
    lines = (
        line.lstrip("> \t").strip()
        for line in text.replace("\xa0", " ").split("\n")
        if not re.match(r"[\s>-]*```", line)
    )
    return "".join(f"\n{line}" for line in lines if line) + "\n"


def letters_of(text):
    return re.sub(r"[\W_]+", "", text)


def lost_code(file, texts):
    """Return a page's code blocks, and those whose lines are not in its passages, all of them and in their order."""
    blocks = {lines_of(block.text_content()) for block in parsed(file).iter("pre")} - {"\n"}
    kept = lines_of("\n".join(texts))
    return blocks, [block for block in blocks if block not in kept]


@cache
def outline(file):
    """Return a page's letters, and where among them each id stands."""
    pieces, places, length = [], {}, 0
    for node in parsed(file).xpath("//body//text() | //body//@id | //body//a/@name"):
        if node.is_attribute:
            places.setdefault(str(node), length)
        else:
            pieces.append(letters_of(node))
            length += len(pieces[-1])
    return "".join(pieces), places


def leads_to_its_text(file, anchor, text, anchors):
    """Tell whether the anchor exists, and a line of the passage stands between it and the page's next cited anchor."""
    letters, places = outline(file)
    if anchor and anchor not in places:
        return False
    start = places[anchor] if anchor else 0
    end = min((places[other] for other in anchors if places.get(other, 0) > start), default=len(letters))
    longest = max(map(letters_of, re.split(r"\n|\b\d+\. |\||\]\(\S+\)|```\S*", text)), key=len)
    return longest in letters[start:end]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", default="/", help="the path at which the crawl begins")
    arguments = parser.parse_args()
    began = time.monotonic()
    passages = asyncio.run(crawl(arguments.folder, arguments.start))
    seconds = time.monotonic() - began
    by_file = defaultdict(list)
    for url, anchor, heading, text in passages:
        by_file[file_at(arguments.folder, unquote(urlsplit(url).path))].append((anchor, heading, text))
    blocks = lost = opened = placed = 0
    for file, own in by_file.items():
        found, missing = lost_code(file, [text for _, _, text in own])
        blocks, lost = blocks + len(found), lost + len(missing)
        for block in missing:
            print(f"Code lost from {file}: {block[:80]!r}")
        anchors = {anchor for anchor, _, _ in own}
        for anchor, heading, text in own:
            opened += leads_to_its_text(file, "", text, ())
            placed += (is_placed := leads_to_its_text(file, anchor, text, anchors))
            if not is_placed:
                print(f"Not found at {file}#{anchor}: {heading[-40:]!r} {text[:60]!r}")
    unread = [file for file in arguments.folder.rglob("*.html") if file not in by_file]
    with_code = [file for file in unread if parsed(file).find(".//pre") is not None]
    print(f"{len(by_file):,} pages and {len(passages):,} passages in {seconds:.0f} s")
    print(f"Code blocks kept: {blocks - lost:,} of {blocks:,}")
    print(f"Links to a page that has the passage: {opened:,}; to the section that has it: {placed:,}")
    print(f"Files that were not indexed: {len(unread):,}. These have code:", *sorted(map(str, with_code)), sep="\n  ")


if __name__ == "__main__":
    main()
