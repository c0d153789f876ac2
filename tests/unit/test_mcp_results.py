"""What the model and the members get of an MCP tool's result."""

import json
from base64 import b64encode

import pytest
from mcp.types import CallToolResult

from bot.tools.mcp.content import output_of

PICTURE = {"type": "image", "mimeType": "image/png", "data": b64encode(b"\x89PNG" + bytes(range(256)) * 4).decode()}
PEOPLE = [{"name": "Ada", "observations": ["keeps bees"]}]


def output(*blocks, structured=None):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return output_of(CallToolResult.model_validate({"content": content, "structuredContent": structured}))


def embedded(uri, data, **more):
    return {"type": "resource", "resource": {"uri": uri, "blob": b64encode(data).decode(), **more}}


@pytest.mark.parametrize(
    ("text", "structured", "added"),
    [
        ('A "quoted"\nline', {"content": 'A "quoted"\nline'}, ""),
        (json.dumps(PEOPLE, indent=2), {"entities": PEOPLE}, ""),
        ("The entities were deleted", {"success": True, "message": "The entities were deleted"}, '\n{"success": true}'),
        ("3", {"found": 3, "of": 9}, '\n{"found": 3, "of": 9}'),
        ("No match", {"best": None}, '\n{"best": null}'),
    ],
)
def test_structured_content_adds_only_what_the_text_lacks(text, structured, added):
    assert output(text, structured=structured).text == text + added


def test_a_picture_that_is_repeated_as_structured_content_is_only_attached():
    result = output(PICTURE, structured={"content": [PICTURE]})
    assert result.text == "[file-1.png is attached for the user]" and result.files[0].data.startswith(b"\x89PNG")


def test_base64_is_left_out_wherever_it_stands_but_a_long_sequence_is_not():
    text = output(structured={"pages": [{"scan": PICTURE["data"]}], "gene": "ACGT" * 200}).text
    assert PICTURE["data"][:40] not in text and "1,372 characters of base64" in text and "ACGT" * 200 in text


def test_an_embedded_file_keeps_its_name_and_its_text_can_be_read():
    result = output(
        embedded("file:///notes/bee%20log.txt?v=2", "Königin seen".encode(), mimeType="application/octet-stream")
    )
    assert result.files[0].name == "bee_log.txt" and result.text.endswith("\nKönigin seen")
    assert output(embedded("demo://blob/7", b"%PDF-", mimeType="application/pdf")).files[0].name == "7.pdf"


def test_a_damaged_file_costs_no_other_part_of_the_result():
    result = output("Here it is.", PICTURE | {"data": "abcde"})
    assert result.text.startswith("Here it is.") and "damaged" in result.text and not result.files
