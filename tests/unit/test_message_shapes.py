"""Asides, titles and audiences."""

from itertools import combinations

import discord
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui import audiences
from bot.discord_ui.inbound.addressing import is_an_aside
from bot.discord_ui.inbound.message_text import NO_TEXT
from bot.discord_ui.inbound.titles import title_for
from bot.discord_ui.render.posts import width
from bot.domain.history import Attachment, Message
from bot.domain.members import Member


@pytest.mark.parametrize(
    "text",
    ["@ kijk eens", "merci @", "grazie mille @!", "ты идёшь, @?", "@さん、こんにちは", "고마워 @", "@ and @ look"],
)
def test_a_name_that_is_set_off_is_spoken_to(text):
    assert is_an_aside(text.replace("@", "<@1>"))


@pytest.mark.parametrize(
    "text", ["qui est @?", "napisz wiersz dla @", "что имел в виду @ вчера?", "@の案はどう？", "why is `@ hi` no ping"]
)
def test_a_name_within_a_sentence_is_spoken_of(text):
    assert not is_an_aside(text.replace("@", "<@1>"))


def title(text, *attachments):
    return title_for(Message(1, Member(1, "Ann"), text, attachments=attachments), str)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("> **Why** does ||the `butler`|| _lie_?", "Why does … lie?"),
        ("```py\nx = a || b || c\n```\nwhat is snake_case_name?", "what is snake_case_name? x = a || b || c"),
        ("is https://www.example.org/a/very/long/path down?", "is example.org down?"),
        ("||all of it||", "Conversation with Ann"),
        ("字" * 70, "字" * 60 + "…"),
    ],
)
def test_a_title_says_what_is_asked_without_markup(text, name):
    assert title(text) == name


def test_a_title_falls_back_on_files_that_are_no_spoilers():
    assert title(NO_TEXT, Attachment(1, "SPOILER_end.png"), Attachment(2, "notes.pdf")) == "notes.pdf"


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(["||", "`", "**", "👨‍👩‍👧", " ", "\n", "a", "http://["]) | st.text(max_size=9)).map(
        "".join
    )
)
def test_any_text_has_a_title_that_discord_takes(text):
    assert title(text).strip() and width(title(text)) <= 100


READ = discord.Permissions(view_channel=True, read_message_history=True)
GUILD, ROLES, SINGLED_OUT, BOT = 1, (2, 3, 4), 50, 99
CONNECT = discord.Permissions(connect=True)
bits = st.sampled_from([0, 1 << 10, 1 << 16, READ.value, CONNECT.value, (READ | CONNECT).value])
overwrites = st.dictionaries(st.sampled_from([GUILD, *ROLES, SINGLED_OUT]), st.tuples(bits, bits), max_size=4)


def member(member_id, roles=()):
    user = {"id": member_id, "username": "x", "discriminator": "0", "avatar": None}
    return {"user": user, "roles": list(roles), "flags": 0}


def channel(channel_id, table, *, is_voice=False):
    rows = [{"id": n, "type": int(n == SINGLED_OUT), "allow": a, "deny": d & ~a} for n, (a, d) in table.items()]
    kind = {"type": 2, "bitrate": 1, "user_limit": 0} if is_voice else {"type": 0}
    return {"id": channel_id, "name": "x", "position": 0, "permission_overwrites": rows} | kind


@pytest.mark.slow
@given(st.lists(bits, min_size=4, max_size=4), overwrites, overwrites, st.booleans())
def test_an_audience_is_judged_as_trying_every_member_with_every_set_of_roles_would(granted, shown, source, is_voice):
    state = discord.Client(intents=discord.Intents(guilds=True))._connection
    state.user = discord.ClientUser(state=state, data=member(BOT)["user"])
    roles = [{"id": n, "name": "x", "permissions": held} for n, held in zip((GUILD, *ROLES), granted, strict=True)]
    payload = {"id": GUILD, "owner_id": 98, "roles": roles, "members": [member(BOT)]}
    channels = [channel(10, shown), channel(11, source, is_voice=is_voice)]
    guild = discord.Guild(data=payload | {"channels": channels}, state=state)
    here, there = guild.get_channel(10), guild.get_channel(11)
    held_sets = [held for size in range(4) for held in combinations(ROLES, size)]
    people = [
        discord.Member(data=member(n, held), guild=guild, state=state) for n in (SINGLED_OUT, 51) for held in held_sets
    ]
    readers = [person for person in people if here.permissions_for(person).view_channel]
    needed = READ | CONNECT if is_voice else READ
    assert audiences.all_may_read(there, readers_of=here) == all(there.permissions_for(p) >= needed for p in readers)
