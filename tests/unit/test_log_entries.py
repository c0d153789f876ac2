"""Taking back what the log showed before queries and results counted as quotes."""

import pytest

from bot.engines.urls import open_database
from bot.store.moderation import log_entries
from harness import released

GUILD = 8388608
LOG = 30


@pytest.mark.slow
@pytest.mark.both_engines
@pytest.mark.parametrize(("private", "source"), [(0, 20), (1, 0)])
async def test_an_entry_of_an_earlier_release_is_checked_like_a_quote(
    database_url, tmp_path, monkeypatch, private, source
):
    url = database_url or str(tmp_path / "test.db")
    posted = (
        f"UPDATE log_entries SET shown = version, channel_id = {LOG}, message_id = 31",
        f"UPDATE tool_calls SET private = {private}",
    )
    monkeypatch.setattr(released, "RELEASED_ROWS", (*released.RELEASED_ROWS, *posted))
    await released.store_as_released(url, monkeypatch)
    async with open_database(url) as db:
        assert await db.read(log_entries.quoted_channels, GUILD) == [(source, LOG)]
        assert await db.read(log_entries.next_due, GUILD) is None
        await db.write(log_entries.outdate_quotes, GUILD, source, LOG)
        assert (await db.read(log_entries.next_due, GUILD)).message_id == 31
