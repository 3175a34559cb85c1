"""Notices, holds on workspaces, and the ledger."""

from datetime import date

import pytest

from ports.errors import NotFound
from ports.events import ModelFailed, ModelReplied, NoticePosted, ToolDecided, TurnParked
from ports.messages import AssistantMessage
from ports.policy import Verdict
from ports.usage import Usage
from tests.journal.support import append, begin, ended, opened, result


def parked(name):
    return TurnParked(name, result(name, name, "parked"))


def reply(name, cost):
    return ModelReplied(name, AssistantMessage(()), Usage(cost_usd=cost), "end")


async def test_a_notice_waits_in_the_inbox_and_wakes_no_parked_turn(tmp_path):
    notice = NoticePosted("", "job", "It ended.")
    async with opened(tmp_path, as_daemon=True) as journal:
        await begin(journal, "a", parked("a"))
        await journal.post("a", notice)
        assert ((await journal.turn("a")).status, await journal.daemon_sessions()) == ("parked", [])
        assert [mail for _, mail in await (await journal.claim("a")).inbox()] == [notice]
        with pytest.raises(NotFound):
            await journal.post("b", notice)


@pytest.mark.parametrize(
    ("cwd", "is_free"), [("/w/a", False), ("/w", False), ("/", False), ("/w/a/b", False), ("/w/ab", True)]
)
async def test_a_hold_covers_what_is_above_and_below_until_its_turn_ends(tmp_path, cwd, is_free):
    async with opened(tmp_path) as first, opened(tmp_path) as second:
        await begin(first, "a", cwd="/w/a")
        await begin(second, "b", cwd=cwd)
        assert [await first.reserve_workspace("a") for _ in range(2)] == [True, True]
        assert await second.reserve_workspace("b") == (await first.turn("b")).holds_workspace == is_free
        await append(first, "a", ended("a"))
        assert await second.reserve_workspace("b")
        assert (await first.reserve_workspace("a"), (await first.turn("a")).holds_workspace) == (True, False)


@pytest.mark.parametrize(
    ("as_daemon", "events", "kept"), [(True, [], True), (False, [parked("a")], True), (False, [], False)]
)
async def test_only_a_killed_standalone_turn_loses_its_hold(tmp_path, as_daemon, events, kept):
    async with opened(tmp_path, as_daemon) as gone:
        await begin(gone, "a", *events)
        await gone.reserve_workspace("a")
    async with opened(tmp_path) as journal:
        await begin(journal, "b")
        assert await journal.reserve_workspace("b") != kept
        assert (await journal.turn("a")).holds_workspace == kept


async def test_every_known_cost_is_entered_by_day_and_agent_and_outlives_its_session(tmp_path):
    failed = ModelFailed("a", "m", "unavailable", "", "retry", usage=Usage(cost_usd=0.2))
    judged = ToolDecided("a", "call", Verdict("allowed", "judge", ""), usage=Usage(cost_usd=0.4))
    async with opened(tmp_path) as journal:
        await begin(journal, "a", reply("a", 0.1), reply("a", None), failed, judged, at=86_399.9)
        await begin(journal, "b", reply("b", 2), agent="nightly")
        await append(journal, "a", reply("a", 5), ended("a"), at=86_400)
        await journal.delete("a")
        days = [await journal.spent(date(1970, 1, day)) for day in (1, 2, 3)]
    assert days == [{None: 0.7, "nightly": 2}, {None: 5}, {}]
