"""Markdown, MDX and reStructuredText as generators take them, read as the words that their pages show."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.parsing.worker import chunks, pages
from bot.parsing.worker.markup import front_matter, reader
from bot.parsing.worker.markup.includes import Includes
from bot.parsing.worker.markup.slugs import slugger


def shown(text, path="a.md", **files):
    """The text that is read, without blank lines. A keyword such as `part_md` is the file `part.md`."""
    includes = Includes({name.replace("_", "."): words for name, words in files.items()}, {}, "docs")
    return "\n".join(filter(str.strip, reader.read(text, path, includes).text.split("\n")))


@pytest.mark.parametrize(
    ("written", "title"),
    [
        ("---\ntitle: FAQ: kilns # draft\n---\n", "FAQ: kilns"),
        ("---\n# a comment\ntitle: 'It''s hot'\ntags:\n  - a\n---\n", "It's hot"),
        ("---\ntitle: >-\n  Two\n  lines\nhero:\n  title: Other\n---\n", "Two lines"),
        ('+++\ntitle = "Say \\"hi\\""\n+++\n', 'Say "hi"'),
    ],
)
def test_front_matter_gives_the_title(written, title):
    fields, text = front_matter.split(f"{written}Text.")
    assert (fields["title"], text) == (title, "Text.")


def test_text_between_two_rules_is_no_front_matter():
    assert front_matter.split("---\nRead this first.\n---\n")[0] == {}


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\ufeff---\r\ntitle: Kilns\r\n---\r\n# Other", "Kilns"),
        ("![build](b.svg)\n\n# Kilns\n\n## Care", "Kilns"),
        ('<h1 align="center">Kilns</h1>', "Kilns"),
        ("## Care\n\n## Repair", ""),
    ],
)
def test_a_pages_title(text, title):
    assert reader.read(text, "a.md").title == title


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("import {\n  Tabs,\n} from '@theme/Tabs';\nexport const a = {\n  b: 1,\n};\n\nText {/* no */}", "Text "),
        (
            '<Tabs groupId="os">\n<TabItem value="win" label="Windows">\nRun it.\n</TabItem>\n</Tabs>',
            "Windows: \nRun it.",
        ),
        ('Open <Menu path="Settings > Kiln" style={{ a: 1 }} />.', "Open Settings > Kiln."),
        ('<Faq id="hot" question="Is it hot?">\nYes.\n</Faq>', "#### Is it hot? {#hot}\nYes."),
        ('## Zones <Badge text="new" />', "## Zones "),
        ("kiln add <name> <VERSION> <a>, a<br>b", "kiln add <name> <VERSION> <a>, a b"),
        ("`<b>x</b>` <b>y</b> <kbd>Esc</kbd>", "`<b>x</b>` y `Esc`"),
        ("```jsx\nimport A from 'a';\n<A />\n:::\n```", "```jsx\nimport A from 'a';\n<A />\n:::\n```"),
        ("Write this:\n\n    <div>hot</div>", "Write this:\n    <div>hot</div>"),
        (
            ":::warning[Hot]\nWait.\n:::\n/// tip | Gloves\nWear them.\n///",
            "Warning: Hot\nWait.\nTip: Gloves\nWear them.",
        ),
        ('!!! note\n\n    === "Linux"\n\n        Run it.', "Note:\n    Linux:\n        Run it."),
        (
            "<table><tr><th>A</th><th>B</th></tr>\n<tr><td>1|2</td><td>x<br>y</td></tr></table>",
            "| A | B |\n|---|---|\n| 1\\|2 | x y |",
        ),
        ("<pre># a &lt; b\nc</pre>", "```\n# a < b\nc\n```"),
    ],
)
def test_markdowns_extensions_give_their_words(written, words):
    assert shown(written) == words


SCRIPT = "one\n# --8<-- [start:middle]\ntwo\n# --8<-- [end:middle]\nthree"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ('--8<-- "docs/part.md"', "Part."),
        ("--8<--\npart.md\n;other.md\n--8<--", "Part."),
        ('- Run:\n  ```sh\n  --8<-- "fire.sh"\n  ```', "- Run:\n  ```sh\n  one\n  two\n  three\n  ```"),
        ('--8<-- "fire.sh:middle"', "two"),
        ('--8<-- "fire.sh:5:"', "three"),
        ("{* ../fire.sh ln[1,5] hl[1] *}", "```sh\none\nthree\n```"),
        ("{!../part.md!}", "Part."),
        ('{% include-markdown "../part.md" %}', "Part."),
        ("{{#include ../fire.sh:1}}", "one"),
        ("```{include} /part.md\n```", "Part."),
        ("import Part from '@site/docs/part.md';\n\n<Part />", "Part."),
        ("import Outer from '../outer.mdx'\n\n<Outer name=\"x\" />", "Outer.\nPart."),
        ("import Fire from '!!raw-loader!../fire.sh';\n\n<CodeBlock>{Fire}</CodeBlock>", "```sh\none\ntwo\nthree\n```"),
    ],
)
def test_each_generators_includes(written, words):
    outer = "import Inner from './part.md';\n\nOuter.\n\n<Inner />"
    assert shown(written, "guides/a.md", part_md="---\nid: x\n---\nPart.", fire_sh=SCRIPT, outer_mdx=outer) == words


def test_files_that_include_each_other_come_to_an_end():
    assert shown('--8<-- "b.md"', b_md='B.\n--8<-- "c.md"', c_md='C.\n--8<-- "b.md"') == "B.\nC."
    assert shown(".. include:: b.rst", "a.rst", b_rst="Once.\n\n.. include:: b.rst") == "Once."


def test_includes_cannot_multiply_without_bound():
    files = {f"{n}.md": "word " * 5000 + f'\n--8<-- "{n + 1}.md"' * 20 for n in range(6)} | {"6.md": ""}
    includes = Includes(files)
    read = [includes.read("0.md", ("a.md",)) for _ in range(300)]
    assert read[0] and not read[-1] and "includes too much" in str(includes.caveats()[0])


GUIDE = """\
:orphan:

.. currentmodule:: kilnctl
.. |name| replace:: Kilnctl

######
Firing
######

.. contents::

.. A comment.

|name| calls :meth:`~Kiln.hold`, see :ref:`the wiring <wiring>` and `the maker <https://example.org>`_::

    # no heading
    hold()

Cone ``6``
~~~~~~~~~~

.. warning:: It is
   hot.

   #. Wait.

.. code-block:: python
   :linenos:

   fire()

.. list-table::

   * - Clay
     - Cone
   * - Raku
     - 06

Cone 6
++++++

.. class:: Kiln(zones)

   .. method:: hold(*minutes)

      :param minutes: How long.
"""


def test_restructuredtext_gives_its_sections_code_tables_and_entries():
    document = reader.read(GUIDE, "firing.rst", anchors="sphinx")
    assert (document.title, document.caveats) == ("Firing", [])
    assert chunks.cut(document.text, "")[1] == [
        (
            "Firing",
            "Kilnctl calls `hold`, see the wiring and [the maker](https://example.org):\n\n"
            "```\n# no heading\nhold()\n```",
            "",
        ),
        (
            "Firing › Cone 6",
            "Warning: It is hot.\n\n1. Wait.\n\n```python\nfire()\n```\n\n| Clay | Cone |\n|---|---|\n| Raku | 06 |",
            "cone-6",
        ),
        ("Firing › Cone 6 › Kiln(zones) › hold(*minutes)", "param minutes:\nHow long.", "kilnctl.Kiln.hold"),
    ]


def test_restructuredtext_includes_text_and_code():
    text = ".. include:: /part.rst\n   :start-after: begin\n\n.. literalinclude:: ../kiln.py\n   :pyobject: cool"
    code = "def fire():\n    pass\n\ndef cool():\n    wait()\n\nfire()"
    words = shown(text, "guides/a.rst", part_rst="No.\n\n.. begin\n\n.. tip:: Yes.", kiln_py=code)
    assert words == "Tip: Yes.\n```\ndef cool():\n    wait()\n```"


@pytest.mark.parametrize("directive", ["include:: {}", "raw:: html\n   :file: {}", "csv-table::\n   :file: {}"])
def test_docutils_opens_no_file(tmp_path, directive):
    (tmp_path / "outside.txt").write_text("celadon")
    assert "celadon" not in shown(".. " + directive.format(tmp_path / "outside.txt"), "a.rst")


@pytest.mark.parametrize(("text", "path"), [(".. autoclass:: Kiln", "a.rst"), ("::: kilnctl.Kiln", "a.md")])
def test_the_owner_is_told_of_a_reference_that_only_a_build_fills_in(text, path):
    assert reader.read(text, path).caveats == [reader.GENERATED]


def test_text_that_only_a_script_shows_is_reported_as_not_kept():
    answers = "".join(f'  "Answer number {number} is in a list.",\n' for number in range(60))
    (caveat,) = reader.read(f"# FAQ\n\nexport const faq = [\n{answers}];\n\n<Faq items={{faq}} />", "a.mdx").caveats
    assert str(caveat).startswith("much of its text was not kept")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (
            "<table><tr><th colspan=2>A</th></tr><tr><td rowSpan={2}>b</td><td>c</td></tr><tr><td>d</td></tr></table>",
            "a.mdx",
        ),
        ("+-------+\n| A     |\n+===+===+\n| b | c |\n|   +---+\n|   | d |\n+---+---+", "a.rst"),
    ],
)
def test_merged_cells_keep_the_others_in_their_columns(text, path):
    assert shown(text, path) == "| A | A |\n|---|---|\n| b | c |\n| b | d |"


@pytest.mark.parametrize("url", ["", "https://example.org/faq.rst"])
def test_an_upload_and_a_sites_source_file_are_read_in_the_same_way(url):
    page = pages.answer(b"Kilns\n~~~~~\n\nCall :meth:`~Kiln.hold`.", "file", "faq.rst", url)
    assert page["chunks"] == [("Kilns", "Call `hold`.", "")]


def test_a_csv_file_is_a_table():
    assert shown('Kiln;Price\n"Raku; small";1,5\n', "a.csv") == "| Kiln | Price |\n|---|---|\n| Raku; small | 1,5 |"


@pytest.mark.parametrize(
    ("style", "anchors"),
    [
        ("mkdocs", ["what-is-mix_glaze-uber-v12-more", "2-care", "2-care_1", "_1"]),
        ("github", ["what-is-mix_glaze-über-v12--more", "2-care", "2-care-1", "печь"]),
        ("sphinx", ["what-is-mix-glaze-uber-v1-2-more", "care", "", ""]),
    ],
)
def test_each_generators_anchors(style, anchors):
    assert list(map(slugger(style), ["What is mix_glaze()? Über v1.2 & more", "2 Care", "2 Care", "Печь"])) == anchors


MARKS = ["\n", "\n\n", "   ", "word", "```", "`", "# ", "====", "---", "|", ":::", "* ", "_", "{", "}"]
MARKS += ["<A", "</A>", "<table>", "</table>", "<td>", "<pre>", "</pre>", ">"]
MARKS += [".. ", "::", "note::", "include::", "class::", "list-table::", ":a:"]


@given(st.lists(st.sampled_from(MARKS), max_size=40).map("".join), st.sampled_from(["a.md", "a.mdx", "a.rst", "a.csv"]))
def test_any_markup_can_be_read(text, path):
    document = reader.read(text, path)
    assert all(piece.heading and piece.text.strip() for piece in chunks.cut(document.text, "a", document.title)[1])
