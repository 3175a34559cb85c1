"""What executions keep on the shelf, and what two hosts of one journal make of it."""

import anyio
import pytest

from agentd.api import Conflict, HostOptions, Overloaded
from agentd.http.host import Host
from agentd.http.turns.directories import Directories
from agentd.http.turns.records import MOST_RESTORED, Entry, Records
from agentd.http.turns.table import TurnExecutions
from agentd.http.wire import Grants, Refusal, Start
from agentd.service.requests import TurnRequest
from ports.journal import Swap
from tests.http.support import MODEL

DAY = 86400


async def test_swaps_are_stored_with_their_turn_or_not_at_all(rig):
    async with rig.open("Done.") as agent:
        service, shelf = agent.service, agent.service.ports.journal.shelf
        request, own = TurnRequest("Go.", str(rig.cwd), turn_id="t"), Swap("own", "t", None, b"1")
        assert await shelf.swap_all([Swap("few", "a", None, b"1", most=1)])
        for refused in (Swap("few", "a", None, b"2"), Swap("few", "b", None, b"2", most=1)):
            assert not await shelf.swap_all([own, refused])
            with pytest.raises(Conflict):
                await service.start(request, swaps=[own, refused])
            assert (await service.ports.journal.turn("t"), await shelf.count("own")) == (None, 0)
        await service.start(request, swaps=[own, Swap("few", "a", b"1", b"2", most=1)])
        await service.wait("t")
        assert await shelf.get("few", "a") == b"2"
        assert await shelf.of_turns("own", unfinished=True) == {}
        assert await shelf.of_turns("own", unfinished=False) == {"t": b"1"}


@pytest.mark.parametrize(
    ("rival", "goal", "answer"),
    [("a", "Go.", "replayed"), ("a", "Other.", "EXECUTION_CONFLICT"), ("b", "Go.", "CAPACITY_EXHAUSTED")],
)
async def test_a_start_that_is_overtaken_after_its_checks(rig, rival, goal, answer):
    config = {"http": {"max_concurrent": 1, "ungranted_model": MODEL}}
    options = HostOptions(token=None, max_concurrent=1)
    async with (
        rig.open({"text": "Hm", "hold": True}, config=config) as agent,
        anyio.create_task_group() as tasks,
    ):
        first = Host(TurnExecutions(agent.service, rig.home), lambda: options, tasks)

        class Slow(TurnExecutions):
            async def begin(self, start, fingerprint):
                assert await first.start(Start(rival, "default", goal, None, Grants())) is None
                return await super().begin(start, fingerprint)

        second = Host(Slow(agent.service, rig.home), lambda: options, tasks)
        try:
            got = await second.start(Start("a", "default", "Go.", None, Grants())) and "replayed"
        except Refusal as refusal:
            got = refusal.code
        [session] = await agent.service.sessions(None, 10)
        await Directories(agent.service.ports.journal.shelf).sweep("any", 0)
        left = [path.name for path in rig.home.with_name(f"{rig.home.name}-executions").iterdir()]
        assert (got, left) == (answer, [session.session_id])


async def test_the_directory_of_a_start_that_died_is_removed_by_its_own_host(rig, tmp_path):
    async with rig.open() as agent:
        shelf = agent.service.ports.journal.shelf
        directories, entry = Directories(shelf), Entry("a", "", "a", 0, 1, str(tmp_path / "a"), "own")
        await directories.make(entry)
        for host, now, stays in [("own", 1, True), ("other", DAY, True), ("own", DAY, False)]:
            await directories.sweep(host, now)
            assert (tmp_path / "a").exists() == stays
        assert not await shelf.swap_all(directories.keeping(entry))


async def test_restored_checkpoints_are_bounded_and_only_old_ones_are_dropped(rig):
    async with rig.open() as agent:
        records = Records(agent.service.ports.journal.shelf)
        for number in range(MOST_RESTORED):
            await records.restore(str(number), b"[]", number)
        await records.restore("0", b"[ ]", 200)
        with pytest.raises(Overloaded):
            await records.restore("new", b"[]", DAY)
        await records.restore("new", b"[]", DAY + 100)
        assert [await records.restored(name) for name in ("0", "1", "2", "new")] == [
            b"[ ]",
            None,
            b"[]",
            b"[]",
        ]
