"""These tests cover how a web page becomes Markdown and passages, with markup as each generator writes it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.parsing.worker import pages
from bot.parsing.worker.web_pages import html_text

PROSE = "<p>The controller keeps a record of each firing, so that you can repeat one that went well.</p>"
MENU = "".join(f'<a href="/{name}">Shop for {name}</a> ' for name in ("clay", "kilns", "wheels", "glazes", "tools"))


def text_of(content):
    return html_text(f"<html><body><main>{content}</main></body></html>".encode())


def read(body, head=""):
    page = f"<html><head>{head}</head><body>{body}</body></html>"
    return pages.answer(page.encode(), "html", "page", "https://example.org/docs/page")


def sections(content):
    return [tuple(piece) for piece in read(f"<main><h1 id='top'>Kiln</h1>{content}</main>")["chunks"]]


@pytest.mark.parametrize(
    "code",
    [
        '<pre><code><a id="a" href="#a"></a>if hot:\n<a id="b" href="#b"></a>    <b>vent_all</b>()\n</code></pre>',
        "<pre><code><span>if hot:<br></span><span>    vent_all()<br></span></code></pre><button>Copy</button>",
        "<pre><code><div>if hot:<br></div><div>    vent_all()<br></div></code></pre>",
        "<pre><code><div><div>if hot:</div></div><div><div>    vent_all()</div></div></code></pre>",
        '<pre><span class="linenos">1</span>if hot:\n<span class="linenos">2</span>&nbsp;   vent_all()</pre>',
        '<table><tr><td class="linenos"><pre>1\n2</pre></td><td><pre>if hot:\n    vent_all()</pre></td></tr></table>',
        "<dl><dd><pre>if hot:\r\n    vent_all()</pre></dd></dl>",
        "<x-code><span><pre>if hot:\n    vent_all()</pre></span></x-code>",
    ],
    ids=["MkDocs", "Docusaurus 2", "Docusaurus 3", "Starlight", "Sphinx", "numbered", "described", "wrapped"],
)
def test_code_keeps_its_lines(code):
    assert text_of(code) == "```\nif hot:\n    vent_all()\n```"


def test_code_keeps_its_language_and_cannot_close_its_fence():
    assert text_of('<div class="highlight-md"><pre>```\n# a\n```</pre></div>') == "````md\n```\n# a\n```\n````"


@pytest.mark.parametrize(
    "tabs",
    [
        """<div><div class="tabbed-labels"><label>Mac</label><label>Linux</label></div><div class="tabbed-content">
        <div class="tabbed-block">brew</div><div class="tabbed-block"><p>apt</p></div></div></div>""",
        """<div><ul role="tablist"><li role="tab">Mac</li><li role="tab">Linux</li></ul>
        <div><div role="tabpanel">brew</div><div role="tabpanel" hidden>apt</div></div></div>""",
        """<div><div role="tablist"><button role="tab">Mac</button><button role="tab">Linux</button></div></div>
        <div role="tabpanel">brew</div><div role="tabpanel">apt</div>""",
        "<input type=radio><label>Mac</label><div>brew</div><input type=radio><label>Linux</label><div>apt</div>",
    ],
    ids=["MkDocs", "Docusaurus", "Starlight", "Sphinx"],
)
def test_each_tab_follows_its_label(tabs):
    once = "**Mac**\n\nbrew\n\n**Linux**\n\napt"
    assert text_of(tabs * 2) == f"{once}\n\n{once}"


def test_tabs_within_tabs_keep_their_own_labels():
    def tabs(**panels):
        labels = "".join(f'<li role="tab">{label}</li>' for label in panels)
        contents = "".join(f'<div role="tabpanel">{content}</div>' for content in panels.values())
        return f'<div><ul role="tablist">{labels}</ul><div>{contents}</div></div>'

    words = text_of(tabs(Mac=tabs(Intel="a", Arm="b"), Linux="c")).replace("*", "").split()
    assert words == ["Mac", "Intel", "a", "Arm", "b", "Linux", "c"]


def test_a_table_has_one_head_and_a_merged_cell_counts_for_each_row():
    table = """<table><caption>Prices</caption>
        <tr><th rowspan=2>Fish<th colspan=2>Price<tr><th>Plain<th>Gold
        <tr><td rowspan=2>Pike<td><code>a|b</code><td><p>3</p><p>4</p><tr><td colspan=2>none</table>"""
    assert text_of(table).splitlines()[2:] == [
        "| Fish | Price Plain | Price Gold |",
        "| --- | --- | --- |",
        r"| Pike | `a\|b` | 3 4 |",
        "| Pike | none |  |",
    ]


def test_code_in_a_table_keeps_its_lines_and_its_columns_name():
    table = "<table><tr><th>Option<th>Example<tr><td>ramp<td><pre>ramp:\n  speed: 2</pre></table>"
    assert text_of(table) == "**Option**\n\nramp\n\n**Example**\n\n```\nramp:\n  speed: 2\n```"


def test_lists_quotes_and_inline_marks_keep_their_meaning():
    content = """<ol start="3"><li>Mix <em>snake_case</em><ul><li>10<sup>3</sup> g<sup><a href="#n">[1]</a></sup></ul>
        <li><p>Run:</p><pre>fire\n  --now</pre></ol><blockquote><p><del>Old</del> advice</p></blockquote>
        <p><a href="/here">Here</a> or <a href="https://clay.example/a">there</a>
        <img alt="a cone" src="data:image/png;base64,AAAA"></p>"""
    assert text_of(content) == (
        "3. Mix snake_case\n   - 10^3 g\n4. Run:\n\n   ```\n   fire\n     --now\n   ```\n\n> ~~Old~~ advice\n\n"
        "Here or [there](https://clay.example/a) a cone"
    )


@pytest.mark.parametrize(
    ("section", "anchor"),
    [
        ('<h2 id="e17">Open<a class="headerlink" href="#e17">¶</a></h2><p>Screws.</p>', "e17"),
        ('<h2 id="e17"><a class="toclink" href="#e17">Open</a></h2><p>Screws.</p>', "e17"),
        ('<section id="e17"><span id="older"></span><h2>Open</h2><p>Screws.</p></section>', "e17"),
        ('<h2><span id=".C3"></span><span class="mw-headline" id="Ü_(1)">Open</span></h2><p>Screws.</p>', "Ü_(1)"),
        ('<div id="e17"><div><h2>Open</h2></div><p>Screws.</p></div>', "e17"),
        ('<a name="e17"></a><h2>Open</h2><p>Screws.</p>', "e17"),
        ('<ul><li><h2 id="e17">Open</h2><p>Screws.</p></li></ul>', "e17"),
        ("<h2>Open</h2><p>Screws.</p>", ""),
    ],
)
def test_a_passage_has_the_anchor_of_its_section(section, anchor):
    assert sections(section) == [("Kiln › Open", "Screws.", anchor)]


def entry(anchor, name, text, before=""):
    signature = f'{before}<span class="sig-name descname">{name}</span>(<em>*zones</em>)'
    return f'<dl><dt class="sig" id="{anchor}">{signature}<a href="#{anchor}">¶</a></dt><dd>{text}</dd></dl>'


def test_each_entry_of_an_api_reference_stands_under_its_own_name():
    methods = entry("k.Kiln.__init__", "__init__", "Builds.") + entry("k.Kiln.on", "on", "Listens.", "<b>@</b>")
    assert sections(f"<h2 id='api'>API</h2>{entry('k.Kiln', 'Kiln', 'A kiln.' + methods)}<p>That is all.</p>") == [
        ("Kiln › API › k.Kiln", "`Kiln(*zones)`\n\nA kiln.", "k.Kiln"),
        ("Kiln › API › k.Kiln › k.Kiln.__init__", "`__init__(*zones)`\n\nBuilds.", "k.Kiln.__init__"),
        ("Kiln › API › k.Kiln › k.Kiln.on", "`@on(*zones)`\n\nListens.", "k.Kiln.on"),
        ("Kiln › API", "That is all.", "api"),
    ]


def test_text_that_looks_like_markdown_changes_no_structure():
    found = sections("<h2 id='a'>The __init__ of *args</h2><p>```</p><p># one &lt;!-- two</p><h2 id='b'>B</h2>--&gt;")
    assert [(heading, anchor) for heading, _, anchor in found] == [
        ("Kiln › The __init__ of *args", "a"),
        ("Kiln › B", "b"),
    ]
    assert "two" in found[0][1]


@pytest.mark.parametrize(
    "body",
    [
        f"<header>{MENU}</header><main><nav>{MENU}</nav><h1>Kiln</h1>{PROSE}<footer>Edit</footer></main>",
        f'<main><h1>Kiln</h1><ul><li><a href="#a">Firing</a></ul>{PROSE}<div class="sidebar">{MENU}</div></main>',
        f'<div>{MENU}</div><div role="main"><section id="primary-navigation"><h1>Kiln</h1>{PROSE}</section></div>',
        f'<div id="header">Studio</div><div>{MENU}</div><div><h1>Kiln</h1>{PROSE}</div><div class="footer">2026</div>',
        f"""<h1>Kiln</h1><div>From the wiki</div><div id="mw-content-text"><span class="mw-editsection">edit</span>
        {PROSE}<table class="navbox"><tr><td>{MENU}</table></div>""",
    ],
)
def test_navigation_stays_out(body):
    page = read(body)
    assert [tuple(piece) for piece in page["chunks"]] == [("Kiln", PROSE[3:-4], "")] and not page["problem"]


def test_notes_cards_and_folded_answers_are_content():
    text = text_of(
        f"""<aside class="note">Wear gloves.</aside><article>A card</article>{PROSE}
        <details><summary>Why?</summary>Heat.</details><h3><button>How?</button></h3><div hidden>Slowly.</div>"""
    )
    assert all(words in text for words in ("gloves", "A card", "record", "Why?", "Heat.", "How?", "Slowly."))


def test_a_page_whose_text_lies_outside_its_main_part_says_so():
    body = f"<main><h1>Kiln</h1><p>Welcome.</p></main><div>{PROSE * 20}</div>"
    assert "much of its text was not kept" in str(read(body)["problem"])
    assert html_text(body.encode()).startswith("[Read in part: much of its text")


@pytest.mark.parametrize(
    ("encoding", "words"), [("utf-8", "Töpferöfen"), ("cp1251", "Печь"), ("shift_jis", "窯の温度")]
)
def test_a_page_is_read_in_the_encoding_that_it_names(encoding, words):
    page = f'<?xml version="1.0"?><html><head><meta charset="{encoding}"></head><body><p>{words}</p></body></html>'
    assert html_text(page.encode(encoding)) == words


def test_faulty_markup_is_read_as_a_browser_reads_it_or_the_loss_is_named():
    assert html_text(b"<pre>a&#1;<br>b&#x1F;&#10;c</pre></body></html><p>More") == "```\na\nb\nc\n```\n\nMore"
    assert "nested too deeply" in str(read("<font>clay " * 400)["problem"])


TAGS = """main article h1 h2 dl dt dd pre code table tr td th ul ol li a div p br label section sup blockquote nav"""
MARKS = ["", 'id="a"', 'href="#a"', 'href="http://["', 'rowspan="9"', 'colspan="²"', 'role="tablist"', 'role="tab"']
PIECES = st.one_of(
    st.builds("<{} {}>".format, st.sampled_from(TAGS.split()), st.sampled_from([*MARKS, 'role="tabpanel"'])),
    st.builds("</{}>".format, st.sampled_from(TAGS.split())),
    st.sampled_from(["clay", "¶", "```", "&#1;", "&#0;", "\n", "|"]),
)


@given(st.lists(PIECES, max_size=40))
def test_no_markup_costs_a_page_its_text(pieces):
    page = f"<div role='main'><pre>fire --now</pre>{''.join(pieces)}"
    assert "```\nfire --now\n```" in html_text(page.encode())
