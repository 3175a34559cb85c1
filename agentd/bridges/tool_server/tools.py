"""What each tool does. The caller is a model, so it gets only what the command's flags give."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeAlias

import anyio

from agentd.bridges.story import as_own
from agentd.bridges.tool_server import shapes
from agentd.bridges.tool_server.scope import Scope
from agentd.bridges.turns import Followed, Hear, Turns
from agentd.cli import terminal
from agentd.cli.render import Narrator
from agentd.client import RpcError
from agentd.client._wire import Json

Report: TypeAlias = Callable[[str], Awaitable[None]]

_HEARTBEAT = 10  # seconds. Progress restarts many clients' timeouts
_CANCEL_PATIENCE = 15


class Refused(Exception):
    pass


class Tools:
    def __init__(self, turns: Turns, defaults: Json, agents: Sequence[str]) -> None:
        self._turns, self._backend, self._defaults = turns, turns.backend, defaults
        self._only, self._scope = list(dict.fromkeys(agents)), Scope(defaults, agents)

    async def list_agents(self, _: shapes.Arguments, report: Report) -> shapes.Agents:
        listed = (await self._backend.call("agent/list", cwd=self._defaults["cwd"]))["agents"]
        found = {agent["name"]: shapes.Agent(**agent) for agent in reversed(listed)}
        agents = [found.get(name) or shapes.Agent(name=name) for name in self._only or sorted(found)]
        for agent in agents:
            agent.model = self._defaults["model"] or agent.model
        return shapes.Agents(agents=agents, has_default=len(self._only) < 2)

    async def run_agent(self, asked: shapes.Run, report: Report) -> shapes.Outcome:
        agent = asked.agent or (self._only[0] if len(self._only) == 1 else None)
        if agent or self._only:
            names = self._only or [a.name for a in (await self.list_agents(asked, report)).agents]
            if agent not in names:
                raise Refused(f"choose an agent from: {', '.join(names)}" if names else "leave `agent` out")
        # Never the agent's standing session, which is not this server's.
        return await self._run(self._scope.new_session(agent), asked.prompt, asked.wait_seconds, report)

    async def continue_session(self, asked: shapes.Continue, report: Report) -> shapes.Outcome:
        await self._require_ours("session", asked.session_id)
        return await self._run(asked.session_id, asked.prompt, asked.wait_seconds, report)

    async def wait_turn(self, asked: shapes.Wait, report: Report) -> shapes.Outcome:
        state = await self._require_ours("turn", asked.turn_id)
        session_id = state["session_id"]
        if state["status"] not in ("queued", "running", "waiting", "suspended", "parked"):
            return shapes.Outcome(**await self._backend.wait(asked.turn_id))
        after = (await self._backend.session(session_id))["session"]["last_seq"]
        params = {"turn_id": asked.turn_id, "after": after, "deltas": False}
        # A new park is news to pass on. Answering at once for a known one would have the caller spin.
        turn = self._turns.join(params, _telling(report), through_parks=state["status"] == "parked")
        outcome = await _outcome(turn, session_id, asked.wait_seconds, report)
        if outcome.status == "running" and (await self._backend.turn(asked.turn_id))["status"] == "parked":
            outcome.status = "parked"
        return outcome

    async def cancel_turn(self, asked: shapes.Cancel, report: Report) -> shapes.Outcome:
        await self._require_ours("turn", asked.turn_id)
        await self._backend.cancel(asked.turn_id)
        return await self.wait_turn(shapes.Wait(turn_id=asked.turn_id, wait_seconds=_CANCEL_PATIENCE), report)

    async def _run(self, session_id: str, prompt: str, seconds: float, report: Report) -> shapes.Outcome:
        chosen = {"prompt": prompt, "session_id": session_id, "agent": self._scope.agent_of(session_id)}
        turn = self._turns.start({**self._defaults, **chosen, "deltas": False}, _telling(report))
        return await _outcome(turn, session_id, seconds, report)

    async def _require_ours(self, kind: str, given: str) -> Json:
        """One answer for what is another's and what does not exist, so that it tells nothing."""
        try:
            found = await self._backend.call(f"{kind}/get", **{f"{kind}_id": given})
            if self._scope.holds(found.get("session", found)["session_id"]):
                return found
        except RpcError as refusal:
            if refusal.kind not in ("not_found", "usage"):
                raise
        raise Refused(f"this server has started no {kind} with that id")


async def _outcome(turn: Followed, session_id: str, seconds: float, report: Report) -> shapes.Outcome:
    try:
        with anyio.move_on_after(seconds):
            while not turn.over.is_set():
                with anyio.move_on_after(_HEARTBEAT) as beat:
                    await turn.over.wait()
                if beat.cancelled_caught:
                    await report("working")
        await turn.until_stored()  # an id is given out only for a turn that is on disk
    except BaseException:
        turn.cancel()
        raise
    if not turn.over.is_set():
        turn.leave()
        return shapes.Outcome(session_id=session_id, turn_id=turn.turn_id, status="running")
    try:
        return shapes.Outcome(**await turn.result())
    except ConnectionError as error:
        raise Refused(f"{error}. If turn {turn.turn_id} is stored, wait_turn picks it up") from None


def _telling(report: Report) -> Hear:
    narrator = Narrator()

    async def hear(item: Json) -> None:
        if item["type"] == "joined":
            await report("accepted")
        elif as_own(item)["type"] != "approval.requested":  # how to decide it is not for the caller
            for line in narrator.lines(item):
                await report(terminal.harmless(line.strip()))

    return hear
