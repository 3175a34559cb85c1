from datetime import UTC, datetime

import pytest

from agentd.api import Settings
from agentd.container.schedules import check_schedules
from agentd.schedules import timing
from agentd.schedules.configured import definitions
from ports.errors import UsageError
from ports.schedules import When
from tests.schedules.bench import instant


def upcoming(cron, start, count, zone="Europe/Berlin"):
    moment, found = instant(start), []
    for _ in range(count):
        moment = timing.next_after(When(cron, timezone=zone), moment, 0)
        found.append(datetime.fromtimestamp(moment, UTC).strftime("%d %H:%M"))
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00Z", ["28 01:00", "29 00:30"]),
        ("0,30 2,3 * * *", "2027-03-27T12:00Z", ["28 01:00", "28 01:30", "29 00:00"]),
        ("30 * * * *", "2027-03-28T00:00Z", ["28 00:30", "28 01:30"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["31 00:30", "01 01:30"]),
        ("30 2 * * *", "2027-10-31T01:10Z", ["01 01:30"]),  # asked in the hour's second pass
        ("30 * * * *", "2027-10-31T00:00Z", ["31 00:30", "31 01:30", "31 02:30"]),
        ("@daily", "2027-01-01T12:00Z", ["01 23:00"]),
    ],
)
def test_cron_across_clock_changes(cron, start, expected):
    assert upcoming(cron, start, len(expected)) == expected


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("2027-07-01 09:00", "2027-07-01T07:00Z"),
        ("2027-07-01T09:00Z", "2027-07-01T09:00Z"),
        ("2027-10-31T02:30", "2027-10-31T00:30Z"),
        ("+1h30m", "2027-01-01T01:30Z"),
    ],
)
def test_a_one_off_time(at, expected):
    when = timing.checked(When(at=at, timezone="Europe/Berlin"), instant("2027-01-01T00:00Z"))
    assert timing.next_after(when, 0, 0) == instant(expected)
    assert timing.next_after(when, instant(expected), 0) is None


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "exactly one of"),
        ({"cron": "* * * * *", "every": "1h"}, "exactly one of"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */20 2 MON#2"}, "matches no date"),
        ({"every": 60}, "like 90s"),
        ({"every": "1M"}, "like 90s"),
        ({"every": "0s"}, "between a second"),
        ({"at": "01/02/2027"}, "like 2027-01-31T09:00"),
        ({"at": "9999-12-31T23:59"}, "not a time"),
        ({"at": "+2h"}, "a date and time here"),
        ({"at": "2027-03-28T02:30", "timezone": "Europe/Berlin"}, "skip 2027-03-28T02:30"),
        ({"every": "1h", "timezone": "new york"}, "did you mean 'America/New_York'"),
        ({"every": "1h", "timezone": "../x"}, "no time zone"),
        ({"every": "1h", "cwd": "here"}, "must start with /"),
        ({"every": "1h", "prompt": " "}, "prompt is empty"),
        ({"every": "1h", "session": ""}, "session_id"),
    ],
)
def test_a_bad_table_is_named(keys, complaint):
    with pytest.raises(UsageError, match=f"^schedules.job: .*{complaint}"):
        check_schedules(Settings(schedules={"job": {"prompt": "Go.", "cwd": "/srv", **keys}}))


def test_a_toml_date_is_a_time():
    table = {"prompt": "Go.", "cwd": "/srv", "at": datetime.fromisoformat("2027-01-31T09:00")}
    assert definitions(Settings(schedules={"job": table}), 0)["job"].when.at == "2027-01-31T09:00:00+00:00"
