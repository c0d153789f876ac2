"""Disguised links and invites, in answers and in the echo of `/chat`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.inbound.titles import title_for
from bot.discord_ui.render.cards import cards_post
from bot.discord_ui.render.echoes import echo_of
from bot.discord_ui.render.links import LinkHosts
from bot.discord_ui.render.posts import inert, width
from bot.discord_ui.render.replies import Renderer, pages_of
from bot.domain.calls import CallState, ToolCall
from bot.domain.history import Message
from bot.domain.invites import invite_codes, with_broken_invites
from bot.domain.members import Member
from bot.domain.turns import Citation, Source, Text, Turn, TurnState

URL = "https://prizes.example/x"
LINK = f"[Verify]({URL})"
HONEST = f"[Verify (prizes.example)]({URL})"
BITS = [LINK, URL, "discord.gg/abc", "[", "]", "(", ")", "`", "``", "\n```\n", "\\", "\n", " ", "a", "🧵", "||", "# "]
texts = st.lists(st.sampled_from([*BITS, "@everyone", "<@1>", "**"]), max_size=40).map("".join)


def turn_of(*parts, state=TurnState.RUNNING):
    return Turn(1, 1, 1, Member(1, "alice"), "agent", "model", "provider", state, parts)


def shown(text, *sources):
    return "\n".join(pages_of(Text(text, tuple(Citation(Source(1, "", url)) for url in sources))))


def frames(text, step=1):
    renderer = Renderer()
    for end in range(1, len(text) + step, step):
        yield from (post.content for post in renderer.render(turn_of(Text(text[:end]))))


def prose_in(post):
    return re.sub(r"(?s)\\.|```.+?```|``.+?``|`.+?`", " ", post)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (f"See {LINK}.", f"See {HONEST}."),
        (f"[bank.example](<{URL}>)", f"[bank.example (prizes.example)](<{URL}>)"),
        (f'[a [b]\nc]( {URL} "title")', f'[a [b]\nc (prizes.example)]( {URL} "title")'),
        ("[`Mode`](HTTPS://www.Wiki.example/a_(b))", "[`Mode` (wiki.example)](HTTPS://www.Wiki.example/a_(b))"),
        ("[a](https://bank.example@prizes.example)", "[a] (https://bank.example@prizes.example)"),
        ("[a](https://bаnk.example)", "[a] (https://bаnk.example)"),  # with a Cyrillic letter
        (r"[a](https\://prizes.example)", r"[a] (https\://prizes.example)"),
        (f"|a|b|\n|-|-|\n|1|{LINK}|", f"- a: **1** · b: {HONEST}"),
        (f"a ` b {LINK}", f"a ` b {HONEST}"),
        (f"\\` {LINK} `", f"\\` {HONEST} `"),
        (f"`a\nb` {LINK} `c`", f"`a\nb` {HONEST} `c`"),
        (f"[a `b]({URL})`", f"[a `b (prizes.example)]({URL})`"),
    ],
)
def test_a_disguised_link_shows_its_host(written, expected):
    assert shown(written) == expected == shown(expected)


@pytest.mark.parametrize(
    "text",
    [
        f"[{URL}]({URL}) [prizes.example/x]({URL}) [prizes.example]({URL}) {URL}",
        f"Write `{LINK}` or ``{LINK}``.",
        f"[1]\n```md\n[![a]({URL})]({URL})\n```",
        "handlers[0](key: 1) [1][2] [a](b)",
    ],
)
def test_code_and_honest_links_are_left_alone_in_every_edit(text):
    assert shown(text) == text and not any("(prizes.example)" in frame for frame in frames(text))


def test_a_link_to_a_source_keeps_its_label_once_that_is_cited():
    renderer = Renderer()
    text = f"{LINK} [b]({URL}y)."
    assert renderer.render(turn_of(Text(text)))[0].content.startswith(HONEST)
    (post,) = renderer.render(turn_of(Text(text, (Citation(Source(1, "", URL)),))))
    assert post.content == f"{LINK} [b (prizes.example)]({URL}y)."


@pytest.mark.slow
def test_no_edit_of_any_page_has_a_disguised_link_or_an_invite():
    text = f"{LINK} and discord.gg/abc. " * 100
    for frame in frames(text, step=7):
        assert "Verify](" not in frame and not invite_codes(frame) and width(frame) <= 2000
    assert shown(text).count(HONEST) == 100


@given(texts, st.integers(1, 9))
def test_links_come_out_the_same_in_any_pieces(text, size):
    links = LinkHosts()
    pieces = re.findall(rf"(?s).{{1,{size}}}`*", text)  # the Tidier never splits a run of backticks
    assert "".join(map(links.feed, pieces)) + links.feed("", final=True) == LinkHosts().feed(text, final=True)


@pytest.mark.parametrize(
    "invite",
    [
        "discord.gg/abc",
        "HTTPS://Discord.GG//abc",
        "https://canary.discordapp.com/invite/abc",
        "https://discord.gg.:443\\abc",
        "https://discord%2Ecom/x/../%69nvite/abc",
        "https://ｄis\u00adcord。gg/abc",
        "<discord://-/invite/abc>",
    ],
)
def test_an_invite_is_broken_however_it_is_spelled(invite):
    assert invite_codes(invite) == ["abc"]
    title = title_for(Message(1, Member(1, "alice"), f"join `{invite}`"), str)
    for text in (shown(invite), shown(f"[Join]({invite})"), inert(invite), echo_of(invite, invite), title):
        assert not invite_codes(text) and "abc" in text


def test_other_addresses_of_discords_are_no_invites():
    text = "https://discord.com/channels/1/2 https://discord.com/developers/docs/resources/invite discord.gg/{code}"
    assert with_broken_invites(text) == text


def test_only_the_invite_of_a_cited_source_works():
    text = "discord.gg/ours discord.gg/ours2 discord.gg/ours/../theirs disc\rord.gg/theirs"
    expected = "discord.gg/ours discord.gg /ours2 discord.gg /ours /.. /theirs discord.gg /theirs"
    assert shown(text, "https://discord.com/invite/ours") == expected


def test_a_card_does_not_link_to_an_invite():
    call = ToolCall(1, "python", "key", "{}", "Join\nhttps://discord.gg/abc", CallState.DONE)
    assert not invite_codes(cards_post([call]).embeds[0]["description"])


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("why C#?\n\n- snake_case ||it was Ann||", "why C#?\n\n- snake_case ||it was Ann||"),
        ("fix `a*b`:\n```py\n# c\nx = a || b[0]\n```", "fix `a*b`:\n```py\n# c\nx = a || b[0]\n```"),
        ("hi\n# Notice\n-# small\n> **Mod:**", "hi\n\\# Notice\n-\\# small\n\\> \\*\\*Mod:\\*\\*"),
        (LINK, f"\\[Verify\\](`{URL}`)"),
        ("@everyone <@&1>", "@\u200beveryone \\<@&1\\>"),
        ("```x", "```\nx\n```"),
    ],
)
def test_a_prompt_keeps_its_lines_and_its_code_and_loses_its_markup(prompt, expected):
    assert echo_of("alice", prompt) == f"**alice:** {expected}"


def test_a_name_is_no_heading_and_a_spoiler_that_is_cut_stays_closed():
    echo = echo_of("# @here", f"||{'secret ' * 800}||")
    assert echo.startswith("**\\# @\u200bhere:** ||secret") and echo.endswith("…||") and width(echo) > 1900


@pytest.mark.slow
@given(texts, texts, st.sampled_from([1, 60]))
def test_any_echo_fits_and_is_inert(name, prompt, times):
    echo = echo_of(name, prompt * times)
    assert width(echo) <= 2000 and not invite_codes(echo)
    assert not re.search(r"(?m)\[|`|://|<@1>|@everyone|^# ", prose_in(echo))
