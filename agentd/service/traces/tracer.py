"""Finding the families that an id names, and sharing out the room of one answer between them."""

from collections.abc import Sequence

from agentd.service.intake import existing_turn
from agentd.service.traces.family import Family
from agentd.service.traces.shapes import NOTHING, TraceNode, TraceTree
from ports.bundle import Ports
from ports.errors import NotFound
from ports.events import TurnAccepted
from ports.journal import Kin

MOST_TURNS = 1000
ROOM = 4 << 20  # bytes, for texts and timelines
_WINDOW = 500  # events


class Tracer:
    def __init__(self, ports: Ports, detail: int) -> None:
        self._journal, self._clock, self._detail = ports.journal, ports.clock, detail

    async def of_turn(self, turn_id: str) -> TraceTree:
        turn = await existing_turn(self._journal, turn_id)
        focus = turn.host or turn_id  # a steer's story is its host's
        return await self._tree([focus], focus)

    async def of_session(self, session_id: str, limit: int) -> TraceTree:
        """Its latest turns."""
        end = (await self._journal.session(session_id)).last_seq
        found = [turn.turn_id for turn in await self._journal.open_turns(session_id) if not turn.host]
        while end > 0 and len(found) < limit:
            start = max(0, end - _WINDOW)
            found = [*(t for t in await self._accepted(session_id, start, end) if t not in found), *found]
            end = start
        return await self._tree(found[-limit:], found[-1] if found else None)

    async def of_trace(self, trace_id: str, limit: int) -> TraceTree:
        if not (turns := await self._journal.traced(trace_id)):
            raise NotFound(f"no turn has the trace id {trace_id!r}")
        return await self._tree(turns[-limit:], None)

    async def _accepted(self, session_id: str, after: int, end: int) -> list[str]:
        found = []
        while after < end and (page := await self._journal.read(session_id, after, end - after)):
            after = page[-1].seq
            for record in page:
                if record.type == TurnAccepted.type:
                    turn = await self._journal.turn(record.event.turn_id)
                    found += [turn.turn_id] if turn and not turn.host else []
        return found

    async def _tree(self, turn_ids: Sequence[str], focus: str | None) -> TraceTree:
        families: dict[str, list[Kin]] = {}
        for turn_id in turn_ids:
            if kin := await self._journal.family(turn_id):
                families[kin[0].turn.root or kin[0].turn.turn_id] = kin
        room = ROOM // max(1, min(MOST_TURNS, sum(map(len, families.values()))))
        nodes: list[TraceNode] = []
        for place, kin in enumerate(families.values()):
            share = max(1, (MOST_TURNS - len(nodes)) // (len(families) - place))
            family = Family(kin, focus, share)
            nodes += await family.read(self._journal, self._clock.now(), self._detail, room)
        roots = [node for node in nodes if node.parent is None]
        return TraceTree(
            nodes,
            [node.turn_id for node in roots],
            focus,
            sum((node.total for node in roots), NOTHING),
            truncated=any(node.omitted_turns or node.omitted_steps for node in nodes),
        )
