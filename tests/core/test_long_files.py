"""Files that do not fit, and who is speaking."""

from dataclasses import replace

import pytest

from bot.domain.calls import File
from bot.domain.history import Attachment, Message
from bot.domain.members import Member
from harness.in_process import ALICE, BOB

LOG = Attachment(1, "big.log", "first line\n" + "noise\n" * 20_000 + "last line")


def spoken(chat, number=-1):
    return [entry.spoken for entry in chat.model.prompts[number].history if isinstance(entry, Message)]


@pytest.mark.both_engines
async def test_a_long_file_gives_its_ends_tells_both_and_leaves_room_for_the_rest(chat):
    chat.start(context_tokens=2000)
    await chat.ask("my colour is teal")
    turn = await chat.ask("why?", LOG, Attachment(2, "small.txt", "whole " * 50))
    await chat.ask("and?")
    colour, why, _ = spoken(chat)
    assert "teal" in colour and why == spoken(chat, 1)[-1], "and the same in each request"
    assert "first line" in why and "last line" in why and "characters are left out" in why and why.count("whole") == 50
    assert [str(remark).split(":")[0] for remark in turn.remarks] == ["big.log was read in part"]


@pytest.mark.parametrize("vision", [True, False])
async def test_a_scanned_page_is_seen_or_else_named_as_unread(chat, vision):
    chat.start(vision=vision)
    page = Attachment(1, "lease.pdf", image=File("lease.pdf", "image/jpeg", b"scan"), page=2)
    turn = await chat.ask("rent?", Attachment(1, "lease.pdf", "cover"), page)
    assert bool(chat.model.prompts[0].history[0].images) == vision
    assert ("page 2 of lease.pdf was not read" in spoken(chat)[0]) == bool(turn.remarks) != vision


async def test_the_later_of_two_members_with_one_name_gets_a_tag(chat):
    chat.start()
    for member in (ALICE, replace(BOB, member=Member(BOB.member.id, "Alice")), ALICE):
        await chat.ask("mine", by=member)
    names = [entry.author.name for entry in chat.model.prompts[-1].history if hasattr(entry, "author")]
    assert names == ["alice", f"Alice (#{BOB.member.id:04})", "alice"]
