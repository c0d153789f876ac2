"""What a `when` and a time zone mean."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.errors import Refusal, ToolError
from bot.features.schedules.reminders import due_time
from bot.features.schedules.timing import checked_timing, latest_and_next_run, next_run
from bot.features.schedules.zones import zone_named

BERLIN = "Europe/Berlin"


def at(iso):
    return int(datetime.fromisoformat(iso).timestamp())


NOW = at("2027-01-06T12:00Z")  # a Wednesday


@pytest.mark.parametrize(
    ("when", "zone", "first"),
    [
        ("daily 09:00", "UTC", "2027-01-07T09:00Z"),
        (" Daily  9:05 ", BERLIN, "2027-01-07T08:05Z"),
        ("daily 12:00", "UTC", "2027-01-07T12:00Z"),
        ("weekly mon 09:00", "Asia/Kolkata", "2027-01-11T03:30Z"),
        ("weekly Sunday 23:59", "UTC", "2027-01-10T23:59Z"),
        ("30 8 * * 1-5", "UTC", "2027-01-07T08:30Z"),
        ("0 * * * *", "UTC", "2027-01-06T13:00Z"),
        ("0 0 29 FEB *", "UTC", "2028-02-29T00:00Z"),
    ],
)
def test_the_first_run(when, zone, first):
    assert next_run(checked_timing(when, NOW), zone, NOW) == at(first)


@pytest.mark.parametrize(
    ("when", "why"),
    [
        *((when, "once an hour") for when in ("0,30 9 * * *", "* * * * *", "*/59 * * * *")),
        *((when, "Write") for when in ("daily 24:00", "daily", "weekly 09:00", "@daily", "0 0 9 * * *", "0 0 30 2 *")),
        ("0 0 */20 * 1#5", "no day"),
    ],
)
def test_a_when_that_cannot_be_kept_is_refused(when, why):
    with pytest.raises(Refusal, match=why):
        checked_timing(when, NOW)


@given(
    st.lists(st.sampled_from(["*", "0", "5", "31", "1-5", "*/2", "L", "5L", "1#2", "mon", "-", "é", ","]), max_size=6)
)
def test_any_when_is_refused_or_has_a_next_run(fields):
    try:
        timing = checked_timing(" ".join(fields), NOW)
    except Refusal:
        return
    assert next_run(timing, BERLIN, NOW) > NOW


def test_a_time_that_the_clocks_skip_or_repeat_runs_once():
    assert next_run("daily 02:30", BERLIN, at("2027-03-27T12:00Z")) == at("2027-03-28T03:00+02:00")
    first = next_run("daily 02:30", BERLIN, at("2027-10-30T12:00Z"))
    assert first == at("2027-10-31T02:30+02:00")
    for after in (first, at("2027-10-31T02:10+01:00")):
        assert next_run("daily 02:30", BERLIN, after) == at("2027-11-01T02:30+01:00")


def test_of_missed_runs_only_the_latest_is_due():
    found = latest_and_next_run("daily 09:00", "UTC", at("2026-11-01T09:00Z"), NOW)
    assert found == (at("2027-01-06T09:00Z"), at("2027-01-07T09:00Z"))


@pytest.mark.parametrize(
    ("when", "zone", "due"),
    [
        ("2027-01-07T09:00:00+02:00", BERLIN, "2027-01-07T07:00Z"),
        (" 2027-01-07t09:00z", "", "2027-01-07T09:00Z"),
        ("2027-07-01 09:00", BERLIN, "2027-07-01T07:00Z"),
    ],
)
def test_a_reminders_time(when, zone, due):
    assert due_time(when, zone, NOW) == at(due)


@pytest.mark.parametrize(
    ("when", "why"),
    [
        ("2027-01-06T11:59Z", "past. It is now Wed 2027-01-06 12:00"),
        ("2027-01-07T09:00", "no UTC offset"),
        ("2027-01-07", "no time of day"),
        ("tomorrow", "ISO 8601"),
        ("9999-12-31T23:59-12:00", "ISO 8601"),
    ],
)
def test_a_reminders_time_that_the_model_has_to_mend(when, why):
    with pytest.raises(ToolError, match=why):
        due_time(when, "", NOW)


async def test_a_zone_is_found_in_any_case_or_by_its_city_and_a_misleading_one_is_refused():
    found = [await zone_named(typed) for typed in ("europe/berlin", " New York", "utc")]
    assert found == [BERLIN, "America/New_York", "UTC"]
    for typed in ("PST", "EST", "GMT+2", "UTC+2", "Europe", "../etc/passwd", ""):
        with pytest.raises(Refusal, match="no time zone"):
            await zone_named(typed)
