"""Any order of requests, restarts and crashes keeps the promises.

No rule's precondition looks at the service, whose timing varies: a rule picks among what there is.
"""

import itertools
import re
from contextlib import ExitStack, suppress
from functools import partial, wraps

import anyio
import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from agentd.api import Conflict, NotFound
from agentd.testing import ScriptedServer
from ports import events
from tests.support.embedded import FunctionTool, Rig
from tests.support.scripts import APIS, KEY, MODELS, call, calls
from tests.support.waiting import eventually
from tests.survival.history import History, records_of
from tests.survival.lives import Life

SESSIONS = ("a", "b")
sessions = st.sampled_from(SESSIONS)
plans = st.lists(st.sampled_from(["risky", "slow", "change", "look"]), min_size=1, max_size=3)
picks = st.integers(0, 5)
settles = st.sampled_from([True, True, False])  # or else the next request races with this one's work


def answer(request):
    """A prompt names the tools to call. Each call is told apart by its prompt and its place."""
    orders = re.findall(r"Order (\w+): ([a-z ]+)\.", "\n".join(request.newest_input))
    if not orders:
        return "Done."
    name, tools = orders[-1]
    return calls(*(call(tool, id=f"{name}.{n}") for n, tool in enumerate(tools.split())), reasoning="Hm.")


class World:
    """One daemon after another on one home, and what their clients have been told."""

    def __init__(self, rig, api, tasks):
        self.rig, self.tasks = rig, tasks
        self.config = {"model": MODELS[api], "policy": {"approver": "park", "ask": ["risky"]}}
        self.effects, self.requests, self.results, self.decisions = [], {}, {}, {}
        self.acknowledged, self.cancelled, self.held = {}, set(), set()
        self.records = {session_id: [] for session_id in SESSIONS}
        self.life, self.released, self._asking = None, anyio.Event(), anyio.Lock()

    async def revive(self):
        if self.life is None or self.life.is_dead:
            await self.stop()
            self.agent = await self.tasks.start(self._live)

    async def stop(self):
        if self.life:
            self._stopping.set()
            await self._ended.wait()
            self.life = None

    async def _live(self, task_status):
        async def at_once(id):
            return id

        async def slow(id):
            self.held.add(id)
            try:
                await self.released.wait()
            finally:
                self.held.discard(id)

        tools = [FunctionTool("look", at_once, read_only=True), FunctionTool("risky", at_once)]
        tools += [
            FunctionTool("change", at_once, approval="allow"),
            FunctionTool("slow", slow, approval="allow"),
        ]
        self.life, self._stopping, self._ended = Life(self.effects), anyio.Event(), anyio.Event()
        async with self.life.lived(self.rig, self.config, tools=tools) as agent:
            task_status.started(agent)
            try:
                await self._stopping.wait()
            finally:
                with anyio.CancelScope(shield=True):  # the journal must not be closed under a request
                    async with self._asking:
                        pass
        self._ended.set()

    async def ask(self, request):
        """Returns False if the daemon died under it."""
        await self.revive()
        with self.life.until_death():
            async with self._asking:
                await request(self.agent)
                return True
        return False

    async def insist(self, request):
        while not await self.ask(request):
            pass

    async def settle(self, agent):
        """Until every session is idle, parked, or in a slow call."""

        async def is_quiet():
            busy = 0
            for session_id in SESSIONS:
                with suppress(NotFound):
                    _, turns = await agent.service.session(session_id)
                    busy += bool(turns) and turns[0].status != "parked"
            return busy <= len(self.held)

        await eventually(is_quiet)

    async def check(self, agent):
        histories = {}
        for session_id, earlier in self.records.items():
            known, records = len(self.effects), []
            with suppress(NotFound):
                records = await records_of(agent.service, session_id)
            stored = [(record.type, record.data) for record in records]
            assert stored[: len(earlier)] == earlier, "the past changed"
            self.records[session_id] = stored
            histories[session_id] = history = History(records)
            effects = [
                effect
                for index, effect in enumerate(self.effects)  # one that began since may be past this read
                if effect.session_id == session_id and (index < known or effect.stored <= len(records))
            ]
            history.check(effects)
            for decided in history.of(events.ApprovalDecided):
                assert self.decisions.setdefault(decided.approval_id, decided.decision) == decided.decision
        for turn_id in self.acknowledged:
            result = (await agent.service.turn(turn_id)).result
            if turn_id in self.results or (result and result.status != "parked"):
                assert self.results.setdefault(turn_id, result) == result, "a result changed"
                assert result.status != "failed" or result.error.kind == "crashed", result
        assert (self.rig.server.violations, self.rig.server.script_errors) == ([], [])
        self.histories = histories

    async def finish(self, agent):
        """Given its approvals, everything that was acknowledged comes to an end."""
        self.released.set()

        async def is_over():
            for approval in await agent.service.approvals():
                assert approval.approval_id not in self.decisions, "a decided approval is open"
                with suppress(Conflict):
                    await agent.service.decide(approval.approval_id, "allow", "ana")
            counts, _ = await agent.service.status()
            return not any(counts[state] for state in ("queued", "running", "suspended", "parked"))

        await eventually(is_over)
        await self.check(agent)
        for turn_id, session_id in self.acknowledged.items():
            history = self.histories[session_id]
            host = history.hosts.get(turn_id, turn_id)
            [end] = [event for event in history.of(events.TurnEnded) if event.turn_id == host]
            assert end.result.status == self.results[turn_id].status
            if turn_id in self.cancelled:
                assert end.result.status == "cancelled", "a cancel was lost"


def request(method):
    """Runs a rule's coroutine against the living daemon. A crash leaves it unacknowledged."""

    @wraps(method)
    def run(self, settle, **arguments):
        self.portal.call(self.world.ask, partial(method, self, **arguments))
        if settle:
            self.portal.call(self.world.insist, self.world.settle)

    del run.__wrapped__
    return run


class Machine(RuleBasedStateMachine):
    def __init__(self, server, folder, seen):
        super().__init__()
        folder.mkdir()
        self.rig, self.seen, self.world = Rig(server, folder, one_of_many=True), seen, None
        self.names = (f"t{number}" for number in itertools.count())
        self.stack = ExitStack()

    @initialize(api=st.sampled_from(APIS), first=plans, second=plans)
    def boot(self, api, first, second):
        async def make():
            return World(self.rig, api, tasks)

        self.portal = self.stack.enter_context(start_blocking_portal())
        tasks = self.stack.enter_context(
            self.portal.wrap_async_context_manager(self.portal.call(anyio.create_task_group))
        )
        self.world = self.portal.call(make)
        self.stack.callback(self.portal.call, self.world.stop)
        for session_id, plan in zip(SESSIONS, (first, second), strict=True):
            self.start(session_id=session_id, plan=plan, delivery="queue", settle=True)

    @rule(session_id=sessions, plan=plans, delivery=st.sampled_from(["queue", "steer"]), settle=settles)
    @request
    async def start(self, agent, session_id, plan, delivery):
        turn_id = next(self.names)
        fields = {"session_id": session_id, "turn_id": turn_id, "delivery": delivery, "mode": None}
        self.world.requests[turn_id] = fields = {"prompt": f"Order {turn_id}: {' '.join(plan)}.", **fields}
        self.world.acknowledged[await agent.start(**fields)] = session_id

    @rule(pick=picks, settle=settles)
    @request
    async def start_again(self, agent, pick):
        fields = chosen(self.world.requests.values(), pick)
        self.world.acknowledged[await agent.start(**fields)] = fields["session_id"]
        with pytest.raises(Conflict):
            await agent.start(**{**fields, "prompt": "Something else."})

    @rule(session_id=sessions, plan=plans, settle=settles)
    @request
    async def steer(self, agent, session_id, plan):
        with suppress(Conflict):  # no turn is running
            steer = await agent.service.steer(session_id, f"Order {next(self.names)}: {' '.join(plan)}.")
            self.world.acknowledged[steer.turn_id] = session_id

    @rule(pick=picks, settle=settles)
    @request
    async def cancel(self, agent, pick):
        world = self.world
        turn_id = chosen([each for each in world.acknowledged if each not in world.results] or ["t0"], pick)
        cannot_end = (await agent.service.turn(turn_id)).status == "parked" and await agent.service.approvals(
            world.acknowledged[turn_id]
        )
        await agent.service.cancel(turn_id)
        if cannot_end:  # otherwise it may have ended first
            world.cancelled.add(turn_id)

    @rule(pick=picks, decision=st.sampled_from(["allow", "allow", "deny"]), settle=settles)
    @request
    async def decide(self, agent, pick, decision):
        if waiting := await agent.service.approvals():
            approval_id = chosen(waiting, pick).approval_id
            assert approval_id not in self.world.decisions, "a decided approval is open"
            with suppress(Conflict):  # its turn has just been cancelled
                standing = await agent.service.decide(approval_id, decision, "ana")
                assert standing.decision == decision
                self.world.decisions[approval_id] = decision

    @rule(pick=picks, settle=settles)
    @request
    async def decide_otherwise(self, agent, pick):
        if self.world.decisions:
            approval_id, first = chosen(self.world.decisions.items(), pick)
            standing = await agent.service.decide(approval_id, "deny" if first == "allow" else "allow", "bob")
            assert (standing.decision, standing.by) == (first, "ana")

    @rule(session_id=sessions, mode=st.sampled_from(["auto", "readonly", "standard"]), settle=settles)
    @request
    async def change_mode(self, agent, session_id, mode):
        await agent.service.change_mode(session_id, mode, "ana")

    @rule(settle=settles)
    @request
    async def let_slow_calls_end(self, agent):
        self.world.released.set()
        self.world.released = anyio.Event()

    @rule()
    def restart(self):
        self.portal.call(self.world.stop)

    @rule()
    def crash_now(self):
        self.portal.call(self.world.life.kill)

    @rule(writes_to_go=st.integers(0, 6), stored=st.booleans())
    def crash_soon(self, writes_to_go, stored):
        self.portal.call(self.world.life.doom, writes_to_go, stored)

    @invariant()
    def promises_hold(self):
        self.portal.call(self.world.insist, self.world.check)

    def teardown(self):
        with self.stack:
            if self.world:
                self.portal.call(self.world.insist, self.world.finish)
                self.seen.update(kind for stored in self.world.records.values() for kind, _ in stored)
                self.seen.update(result.status for result in self.world.results.values())


def chosen(candidates, pick):
    newest_first = list(candidates)[::-1]
    return newest_first[pick % len(newest_first)]


def test_any_order_of_requests_restarts_and_crashes_keeps_the_promises(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    folders, seen = (tmp_path.resolve() / str(number) for number in itertools.count()), set()
    quick = settings(
        max_examples=10,
        stateful_step_count=25,
        phases=[Phase.generate],  # a race does not shrink
        suppress_health_check=list(HealthCheck),
    )
    with ScriptedServer(answer, api_key=KEY, record=False) as server:
        run_state_machine_as_test(lambda: Machine(server, next(folders), seen), settings=quick)
    assert seen >= {"completed", "cancelled", "turn.resumed", "approval.decided", "mode.changed"}
