import asyncio
import io
import itertools
import json
import sqlite3
import threading
from collections import deque
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from bot import File, Output, ToolError
from bot.domain.text import as_text
from bot.tools.functions import function_tool

PNG = b"\x89PNG\r\n\x1a\n\0\0"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers() | st.booleans() | st.none(), inner),
    max_leaves=8,
)


class Colour(Enum):
    RED = "red"


@dataclass
class Order:
    due: date
    token: str = field(repr=False, default="hidden")


class Customer(BaseModel):
    name: bytes
    tags: set[str]


class Named:
    def __str__(self):
        return "shelf 4"


async def run(function):
    return await function_tool(function).run({}, None)


async def output_for(value):
    return await run(lambda: value)


@pytest.mark.slow
@given(JSON)
async def test_text_and_plain_data_are_given_as_they_are(value):
    assert await output_for(value) == Output(as_text(value))


async def test_an_output_is_left_alone():
    output = Output("see", (File("a.png", "image/png", PNG),))
    assert await output_for(output) is output


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (date(2026, 3, 1), "2026-03-01"),
        ({"at": datetime(2026, 3, 1, 9, 30)}, {"at": "2026-03-01 09:30:00"}),
        ([Decimal("1.10"), PurePosixPath("a/b"), Colour.RED], ["1.10", "a/b", "red"]),
        ({10, 9, "a"}, [9, 10, "a"]),
        (Order(date(2026, 3, 1)), {"due": "2026-03-01"}),
        (Customer(name="Zoë".encode(), tags={"new"}), {"name": "Zoë", "tags": ["new"]}),
        (SimpleNamespace(a=deque([1])), {"a": [1]}),
        ({(1, 2): 0, date(2026, 3, 1): 1, b"k": 2}, {"[1, 2]": 0, "2026-03-01": 1, "k": 2}),
        ({"squares": (n * n for n in range(3)), "keys": {"a": 1}.keys()}, {"squares": [0, 1, 4], "keys": ["a"]}),
        ([Named(), 2j], ["shelf 4", "2j"]),
    ],
)
async def test_other_values_become_json(value, data):
    assert json.loads((await output_for(value)).text) == data


@pytest.mark.parametrize("value", [object(), {"a": [object()]}, {object(): 1}, len, Order])
async def test_a_value_with_no_data_form_is_an_error(value):
    with pytest.raises(ToolError, match="no form as data") as caught:
        await output_for(value)
    assert "0x" not in str(caught.value)


async def test_a_value_that_contains_itself_is_an_error():
    loop = []
    loop.append(loop)
    with pytest.raises(ToolError, match="contains itself"):
        await output_for(loop)


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, io.BytesIO])
async def test_bytes_of_text_are_text(kind):
    assert await output_for(kind("naïve\n".encode())) == Output("naïve\n")


@pytest.mark.parametrize(
    ("data", "name", "media_type"),
    [
        (PNG, "file-1.png", "image/png"),
        (b"%PDF-1.4 in plain letters", "file-1.pdf", "application/pdf"),
        (b"\0\1\2", "file-1.bin", "application/octet-stream"),
        (b"caf\xe9", "file-1.bin", "application/octet-stream"),
    ],
)
async def test_other_bytes_are_a_file(data, name, media_type):
    assert await output_for(data) == Output(f"[{name} is attached for the user]", (File(name, media_type, data),))


async def test_an_open_file_is_read_and_closed(tmp_path):
    (tmp_path / "chart").write_bytes(PNG)
    opened = (tmp_path / "chart").open("rb")
    assert (await output_for(opened)).files[0].data == PNG
    assert opened.closed


async def test_files_are_attached_from_anywhere_in_a_result():
    file = File("a.csv", "text/csv", b"1,2")
    assert await output_for(file) == Output("[a.csv is attached for the user]", (file,))
    output = await output_for({"table": file, "chart": PNG})
    assert [each.name for each in output.files] == ["a.csv", "file-2.png"]
    assert json.loads(output.text)["chart"] == "[file-2.png is attached for the user]"


@pytest.mark.parametrize(("value", "count"), [([PNG] * 11, 10), (PNG * 10**6, 0)], ids=["many", "large"])
async def test_files_beyond_the_limits_are_left_out(value, count):
    output = await output_for(value)
    assert len(output.files) == count
    assert "left out" in output.text


async def test_a_generator_is_drained_off_the_event_loop():
    async def threads():
        return (threading.get_ident() for _ in range(2))

    idents = json.loads((await run(threads)).text)
    assert len(idents) == 2
    assert threading.get_ident() not in idents


async def test_a_cursor_is_drained_in_the_thread_that_made_it():
    assert (await run(lambda: sqlite3.connect(":memory:").execute("select 1, 'a'"))).text == '[[1, "a"]]'


async def test_async_generators_and_awaitables_are_followed():
    async def days():
        yield date(2026, 3, 1)
        yield b"later"

    assert (await run(days)).text == '["2026-03-01", "later"]'
    assert (await run(lambda: asyncio.sleep(0, days()))).text == '["2026-03-01", "later"]'
    assert (await run(lambda: asyncio.sleep(0, "done"))).text == "done"


async def test_endless_generators_are_cut_and_closed():
    closed = []

    def plain():
        try:
            yield from itertools.repeat("a" * 998)
        finally:
            closed.append("plain")

    async def streaming():
        try:
            while True:
                yield "a" * 998
        finally:
            closed.append("streaming")

    for function in (plain, streaming):
        notice, items = (await run(function)).text.split("\n")
        assert "cut short" in notice
        assert json.loads(items) == ["a" * 998] * 19
    assert closed == ["plain", "streaming"]


async def test_a_cancelled_call_stops_asking_for_items():
    started = threading.Event()
    resumed = threading.Event()
    closed = threading.Event()
    given_out = []

    def slow():
        try:
            for number in itertools.count():
                started.set()
                resumed.wait()
                given_out.append(number)
                yield number
        finally:
            closed.set()

    call = asyncio.create_task(run(slow))
    await asyncio.to_thread(started.wait)
    call.cancel()
    await asyncio.wait([call])
    resumed.set()
    await asyncio.to_thread(closed.wait)
    assert given_out == [0]


async def test_a_generators_own_error_reaches_the_model():
    def failing():
        yield 1
        raise ToolError("the shop is closed.")

    with pytest.raises(ToolError, match="shop is closed"):
        await run(failing)
