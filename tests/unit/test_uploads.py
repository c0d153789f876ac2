"""Archives, damaged logs, notebooks, saved pages and pasted pictures give their words."""

import base64
import gzip
import io
import json
import random
import tarfile
import zipfile
from contextlib import aclosing
from email.message import EmailMessage

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.phrases import Phrase
from bot.parsing.files import read_document, read_file
from bot.parsing.parser import Parser
from bot.parsing.worker import Unreadable, archives
from bot.parsing.worker.plain_text import decode
from bot.parsing.worker.uploads import read_upload

LOG = "09:14 starting the kiln\n" * 20
NOISE = random.Random(1).randbytes(3000)
BASE64 = base64.b64encode(NOISE).decode()


def read(data, name="file", characters=10**6, room=10**6):
    return read_upload(data, name, characters=characters, room_for_tools=room)


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return out.getvalue()


def tarred(files, mode="w:gz"):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=mode) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "w")], ids=["zip", "tar.gz", "tar"])
def test_each_file_of_an_archive_is_read_in_its_own_way(pack):
    document = docx.Document()
    document.add_paragraph("Steps to repeat it")
    document.save(word := io.BytesIO())
    files = {"logs/a.log": b"first", "b.txt": "zweite Datei: Größe".encode("utf-16"), "steps.docx": word.getvalue()}
    readings = read(pack(files | {"__MACOSX/logs/._a.log": NOISE}))
    assert {reading.path: reading.text for reading in readings} == {
        "logs/a.log": "first",
        "b.txt": "zweite Datei: Größe",
        "steps.docx": "Steps to repeat it",
    }


def test_a_gzip_file_is_its_content():
    assert [(reading.path, reading.text) for reading in read(gzip.compress(LOG.encode()))] == [("", LOG)]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (zipped({"inner.log": "hidden"}), "within an archive"),
        (gzip.compress(b"hidden"), "within an archive"),
        (b"\x89PNG" + NOISE, "picture"),
        (b"%PDF-1.7 broken", "damaged"),
        (NOISE, "only text"),
    ],
    ids=range(5),
)
def test_what_is_not_read_of_an_archive_costs_the_rest_nothing(content, reason):
    unread, log = read(zipped({"other": content, "a.log": LOG}))
    assert (unread.text, log.text) == ("", LOG) and reason in str(unread.problem)


def test_an_encrypted_file_in_a_zip_says_so():
    data = bytearray(zipped({"a.log": LOG}))
    data[data.rindex(b"PK\x01\x02") + 8] |= 1
    assert "password" in str(read(bytes(data))[0].problem)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (zipped({f"{n}.log": "x" for n in range(archives.MAX_FILES + 1)}), "more than 100 files"),
        (zipped({"a": bytes(6000), "b": bytes(6000)}), "unpacks to more"),
        (gzip.compress(bytes(10_001)), "unpacks to more"),
        (zipped({}), "empty"),
    ],
    ids=range(4),
)
def test_an_archive_past_a_limit_is_refused(data, reason, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 10_000)
    with pytest.raises(Unreadable, match=reason):
        read(data)


def test_a_long_log_does_not_crowd_out_a_short_one_and_tools_get_what_fits():
    files = {"long.log": "a" * 5000, "crash.txt": "b" * 200, "longer.log": "c" * 6000}
    long, short, longer = read(zipped(files), characters=1000, room=8000)
    assert [len(reading.text) for reading in (long, short, longer)] == [400, 200, 400]
    assert (long.whole, longer.whole, longer.left_out) == ({"": "a" * 5000}, {}, 5600)


@pytest.mark.slow
async def test_an_archives_files_reach_the_model_under_their_paths():
    data = zipped({"logs\\a.log": "first", **{f"{n}.log.gz": gzip.compress(b"old") for n in range(3)}})
    async with aclosing(Parser()) as parser:
        log, unread = await read_file(parser, 7, "logs.zip", data)
        assert "a.log]\nfirst\n" in (await read_document(parser, data)).text
    assert (log.id, log.body) == (7, "[logs.zip/logs/a.log]\nfirst\n[end]")
    assert unread.body.startswith("[logs.zip/0.log.gz (and 2 more) was not read: an archive within")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("zeros", [4, 4096, 4098])
def test_the_zeros_that_a_crash_leaves_are_dropped(encoding, zeros):
    text = LOG + "Grüße aus Köln, die Tür ist zu\n"
    assert decode(text.encode(encoding) + bytes(zeros)) == text


def test_zeros_within_a_log_and_after_each_line_are_dropped():
    assert decode(bytes(5001) + "the kiln is at 900 °C and rising\n\0".encode() * 50).count("900 °C and rising\n") == 50


@given(st.integers(0, 20), st.integers(0x80, 0xFF))
def test_a_stray_byte_costs_one_character(line, byte):
    lines = [text.encode() for text in (LOG + "Añil ✅ grün").splitlines(keepends=True)]
    lines[line] = bytes([byte]) + lines[line]
    assert decode(b"".join(lines)).replace("\ufffd", "", 1) == LOG + "Añil ✅ grün"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_logs_colours_are_dropped(encoding):
    assert decode("\x1b[31mERROR\x1b[0m no gas\n".encode(encoding)) == "ERROR no gas\n"


def test_a_notebook_gives_its_prose_code_and_printed_text():
    outputs = [
        {"output_type": "stream", "text": ["epoch\n"] * 5000 + ["done\n"]},
        {"output_type": "display_data", "data": {"image/png": BASE64, "text/plain": "<Figure>"}},
        {"output_type": "execute_result", "data": {"text/html": "<table>", "text/plain": ["42"]}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'x'"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Yield\n", f"![map](data:image/png;base64,{BASE64})"]},
        {"cell_type": "code", "source": "train()", "outputs": outputs},
    ]
    notebook = {"cells": cells, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}
    (reading,) = read(json.dumps(notebook).encode())
    assert reading.text.startswith("# Yield\n![map](data:image/png;base64,…)\n\n```python\ntrain()\n```")
    assert reading.text.endswith("done\n42\nKeyError: 'x'\n```") and len(reading.text) < 4300
    assert reading.caveats == (Phrase("the pictures in it were left out"),)


@pytest.mark.parametrize("text", ['{"nbformat": 4, "cells": [', '["nbformat"]', 'print("nbformat")'])
def test_what_only_resembles_a_notebook_stays_as_it_is(text):
    assert read(text.encode())[0].text == text


@pytest.mark.parametrize(
    "form", ["![map]({})\nAfter", "[image1]: <{}>\nAfter", '<img src="{}">\nAfter', "[map]: {}\nAfter"]
)
def test_a_pasted_picture_is_shortened_for_the_model_and_whole_for_tools(form):
    source = form.format(f"data:image/png;base64,{BASE64}")
    (reading,) = read(source.encode())
    assert (reading.text, reading.whole) == (form.format("data:image/png;base64,…"), {"": source})


def test_a_pasted_picture_may_have_its_lines_wrapped():
    source = f"![map](data:image/png;base64,{base64.encodebytes(NOISE).decode().strip()}) After"
    assert read(source.encode())[0].text == "![map](data:image/png;base64,…) After"


def page(script):
    return f"<html><body><main><p>Firing starts at dusk.</p></main><script>{script}</script></body></html>"


@pytest.mark.slow
def test_a_saved_page_gives_its_words():
    single_file = EmailMessage()
    single_file.set_content(page("go();"), subtype="html", cte="quoted-printable")
    single_file.add_related(NOISE, "image", "png")
    saved = {
        "long.html": page("go();" * 5000).encode(),
        "short.HTM": f"<!-- saved from url=(0019)https://example.org -->{page('go();')}".encode(),
        "one.mhtml": bytes(single_file),
    }
    assert {read(data, name)[0].text.strip() for name, data in saved.items()} == {"Firing starts at dusk."}
    assert ".txt" in str(read(saved["long.html"], "long.html")[0].caveats[0])


@pytest.mark.parametrize(("name", "calls"), [("index.html", 1), ("a.html.txt", 5000)])
def test_html_that_is_somebodys_code_keeps_its_markup(name, calls):
    source = page("go();" * calls)
    assert read(source.encode(), name)[0].text == source
