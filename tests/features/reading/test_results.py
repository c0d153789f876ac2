"""A stored result gives back its references, and the cache keeps nothing that may have changed."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from bot.core.turn.tool_runs import MAX_RESULT
from bot.discord_ui.inbound.coverage import Coverages
from bot.domain.ids import LAST_ID
from bot.domain.members import Member
from bot.features.reading.discord_ui.cache import MessageCache
from bot.features.reading.results import ChatMessage, Reference, Result, parse
from bot.features.reading.tools import MAX_MESSAGES

IDS = st.integers(1, LAST_ID)
GUILD = SimpleNamespace(id=1, shard_id=0)


@given(st.lists(st.builds(Reference, st.integers(1, 99_999), IDS, IDS), max_size=5))
def test_a_result_is_parsed_as_it_was_written(references):
    result = Result("Found some in #raids.", references)
    assert parse(result.as_text(GUILD.id)) == result


def test_the_longest_result_is_stored_whole():
    longest = Result("x" * 500, [Reference(99_999, LAST_ID, LAST_ID)] * MAX_MESSAGES)
    assert len(longest.as_text(LAST_ID)) <= MAX_RESULT


async def test_the_cache_keeps_nothing_that_changed_on_its_way_or_from_before_a_gap_in_the_events():
    coverages = Coverages()
    coverages.connect(0, resumed=False)
    coverages.of(GUILD)
    cache = MessageCache(coverages)
    fetched = {n: ChatMessage(n, 5, Member(6, "bob"), "hello") for n in (1, 2)}
    with cache.fetching() as keep:
        await cache.listeners()["raw_message_delete"](SimpleNamespace(message_id=1))
        keep(fetched)
    assert cache.get(GUILD, fetched) == {2: fetched[2]}
    coverages.disconnect(0)
    assert cache.get(GUILD, fetched) == {}
    coverages.connect(0, resumed=False)
    assert cache.get(GUILD, fetched) == {}
