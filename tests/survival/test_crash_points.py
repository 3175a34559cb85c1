"""One turn of many tools, crashed before and after each of its writes to the journal."""

import itertools
import random
from collections import Counter
from functools import partial

import anyio
import pytest

from agentd.testing import ScriptedServer
from ports import events
from tests.support.embedded import FunctionTool, Rig
from tests.support.scripts import APIS, KEY, MODELS, call, calls, edit, write
from tests.support.waiting import eventually
from tests.survival.history import History, records_of
from tests.survival.lives import Life

SEED = 7
CONFIG = {"policy": {"approver": "park", "ask": ["bash(printf *)"]}}
STEER = "Mind the tally too."
READS = [call("look", id="left"), call("look", id="right"), call("read_file", path="notes")]
MARKING = {
    "first": call("bash", command="echo first >> marks"),
    "edited": edit("tally", "count:", "count: edited"),
    "written": write("made", "written"),
    "approved": call("bash", command="printf 'approved\\n' >> marks"),
    "last": call("bash", command="echo last >> marks"),
}
SCRIPT = [
    calls(*READS, MARKING["first"], MARKING["edited"], reasoning="Look, then act.", text="Starting."),
    calls(MARKING["written"], MARKING["approved"], reasoning="This needs leave."),
    calls(MARKING["last"], expect=STEER),
    "Done.",
]


class Trial:
    """The turn, its client and the world that it changes, through as many lives as it takes."""

    def __init__(self, server, folder, api):
        folder.mkdir()
        self.rig, self.api = Rig(server, folder, one_of_many=True), api
        (self.rig.cwd / "notes").write_text("buy milk\n")
        (self.rig.cwd / "tally").write_text("count:\n")
        self.effects, self.acknowledged, self.last_request = [], set(), None
        self._refused_once, self._right_looked = False, anyio.Event()

    def answer(self, request):
        """By position in the history, since a crash makes a request come again."""
        self.last_request = request
        if request.steps == 1 and not self._refused_once:
            self._refused_once = True
            return {"error": {"status": 503}}
        return SCRIPT[request.steps]

    async def live(self, is_fatal=None, stored=False):
        life = Life(self.effects, is_fatal, stored)
        async with life.lived(
            self.rig, CONFIG, tools=[FunctionTool("look", self._look, read_only=True)]
        ) as agent:
            self.result = await self._see_through(agent)
            await agent.service.until_idle()
            self.steer = await agent.service.turn("steer")
            self.history = History(await records_of(agent.service, "s"))
        return life

    async def _look(self, id):
        """The first can end only once the second has begun."""
        await self._right_looked.wait() if id == "left" else self._right_looked.set()
        return id

    async def _see_through(self, agent):
        """Repeats only what was not acknowledged. It never waits for the turn, as that would resume it."""
        service = agent.service

        async def result():
            return (await service.turn("t")).result

        await self._once("start", partial(agent.start, turn_id="t", model=MODELS[self.api]))
        while (outcome := await eventually(result)).status == "parked":
            steer = partial(agent.start, STEER, turn_id="steer", model=MODELS[self.api], delivery="steer")
            await self._once("steer", steer)
            for approval in await service.approvals():
                assert "decide" not in self.acknowledged, "an acknowledged decision was lost"
                await self._once("decide", partial(service.decide, approval.approval_id, "allow", "ana"))
        return outcome

    async def _once(self, name, request):
        if name not in self.acknowledged:
            await request()
            self.acknowledged.add(name)

    def check(self, crashes):
        result, history = self.result, self.history
        assert (result.status, result.text, result.steps, result.error) == ("completed", "Done.", 4, None)
        assert (self.steer.result.status, self.steer.result.joined) == ("completed", "t")
        assert (self.rig.server.violations, self.rig.server.script_errors) == ([], [])
        assert len(history.of(events.TurnEnded)) == 1
        history.check(self.effects)

        request = self.last_request
        assert (request.api, "\n".join(request.user_texts).count(STEER)) == (self.api, 1)
        left, right, notes, *told = request.tool_results
        assert (left, right, "buy milk" in notes) == ("left", "right", True)
        files = [self.rig.cwd / name for name in ("marks", "tally", "made")]
        marks = Counter(word for file in files if file.exists() for word in file.read_text().split())
        self.unknown = set()
        for mark, text, stored in zip(MARKING, told, list(history.calls)[len(READS) :], strict=True):
            if "outcome unknown" in text:
                self.unknown.add((mark, marks[mark]))
                assert marks[mark] <= 1
            else:
                assert (history.results[stored].is_error, marks[mark]) == (False, 1), text
        assert len(self.unknown) <= crashes


class Trials:
    """One at a time in each dialect."""

    def __init__(self, folder):
        self._current = {}
        self.server = ScriptedServer(lambda request: self._current[request.api].answer(request), api_key=KEY)
        self._folders = (folder / str(number) for number in itertools.count())

    def new(self, api):
        self._current[api] = Trial(self.server, next(self._folders), api)
        return self._current[api]

    async def undisturbed(self, api):
        """The trial, and the labels of each of its writes."""
        trial = self.new(api)
        life = await trial.live()
        trial.check(crashes=0)
        return trial, life.writes

    async def crashed(self, api, point, stored):
        trial = self.new(api)
        life = await trial.live(lambda labels: point in labels, stored)
        assert life.is_dead, f"{point} was never reached"
        return trial


@pytest.fixture
def trials(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    trials = Trials(tmp_path.resolve())
    with trials.server:
        yield trials


def points_in(writes):
    """How often a session is claimed and released depends on timing. The first time is certain."""
    points = [labels[0] for labels in writes]
    return [point for point in points if not point.startswith(("claim", "release")) or point.endswith("#1")]


async def recover(trial, crashes, story):
    try:
        await trial.live()
        trial.check(crashes)
    except Exception as error:
        error.add_note(f"{trial.api}, crashed {story}")
        raise


@pytest.mark.parametrize("stored", [False, True], ids=["before", "after"])
async def test_a_crash_at_every_write_loses_nothing_and_repeats_nothing(trials, stored):
    apis = random.Random(SEED + stored).sample(APIS, len(APIS))
    whole, writes = await trials.undisturbed(apis[0])
    labels = set(itertools.chain(*writes))
    assert {"submit#2", "decide#1", "model.failed#1", "turn.parked#1", "tool.finished#8"} <= labels
    assert sum("." in label for label in labels) == len(whole.history.events), "an append went unseen"

    points, visited, unknown = points_in(writes), [], set()

    async def visit(api, share):
        for point in share:
            trial = await trials.crashed(api, point, stored)
            await recover(trial, 1, f"at {point}")
            visited.append(point)
            unknown.update(trial.unknown)

    async with anyio.create_task_group() as tasks:
        for number, api in enumerate(apis):
            tasks.start_soon(visit, api, points[number :: len(apis)])
    assert sorted(visited) == sorted(points)
    # Each effect was caught in its window: done but not recorded, or intended but not begun.
    assert unknown >= {(mark, 0 if stored else 1) for mark in MARKING}


@pytest.mark.parametrize("api", APIS)
async def test_a_second_crash_during_recovery_does_no_harm_either(trials, api):
    chance = random.Random(f"{SEED} {api}")
    _, writes = await trials.undisturbed(api)
    in_tools = [point for point in points_in(writes) if point.startswith("tool.")]
    for point, writes_to_go in zip(chance.sample(in_tools, 3), chance.sample(range(6), 3), strict=True):
        first, second = chance.choices([False, True], k=2)
        trial = await trials.crashed(api, point, first)
        countdown = itertools.count(writes_to_go, -1)
        life = await trial.live(lambda _, countdown=countdown: next(countdown) == 0, second)
        assert life.is_dead
        await recover(trial, 2, f"at {point} (stored: {first}), then at {life.writes[-1]} (stored: {second})")
