"""One family's tree, with stand-ins for the turns whose sessions have been deleted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from agentd.service.traces.shapes import NOTHING, TraceNode, clipped, moment
from agentd.service.traces.story import NAME, Story, note_result
from ports.errors import NotFound
from ports.family import Parent
from ports.journal import Journal, Kin
from ports.usage import Usage


class Family:
    def __init__(self, kin: Sequence[Kin], focus: str | None, most_turns: int) -> None:
        self._kin = {member.turn.turn_id: member for member in kin}
        self._kept = {*list(self._kin)[:most_turns], *self._lineage(focus)}  # parents come before children
        self._spare = max(0, most_turns - len(self._kept))  # for stand-ins
        self._nodes: dict[str, TraceNode] = {}
        self._reported: dict[str, Usage] = {}  # the totals that deleted turns gave their parents

    async def read(self, journal: Journal, now: float, detail: int, room: int) -> list[TraceNode]:
        """Depth first. `room` is each turn's."""
        for turn_id, member in self._kin.items():
            if turn_id not in self._kept:
                self._omit(turn_id, member.usage)
                continue
            # The second is how the journal says that a turn has gone since it was listed.
            with suppress(NotFound, ValueError):
                settings = await journal.settings_of(turn_id)
                story = Story(member.turn, settings, detail, room)
                await story.read(journal, now)
                if settings.parent:
                    self._supply_ancestors(settings.parent)
                self._nodes[turn_id] = story.node
                self._supply_children(story)
        return self._arranged()

    def _lineage(self, turn_id: str | None) -> Iterator[str]:
        while turn_id is not None:
            yield turn_id
            turn_id = self._kin[turn_id].parent if turn_id in self._kin else None

    def _omit(self, turn_id: str, usage: Usage) -> None:
        above = (self._nodes[one] for one in self._lineage(turn_id) if one in self._nodes)
        if host := next(above, None) or next(iter(self._nodes.values()), None):
            host.omitted_turns += 1
            host.omitted_usage += _counted(usage)

    def _supply_children(self, story: Story) -> None:
        above = story.node
        for turn_id, (started, at) in story.started.items():
            if turn_id in self._kin or turn_id not in story.ended:  # or it is newer than the listing
                continue
            result, ended_at = story.ended[turn_id]
            if self._spare <= 0:
                self._omit(above.turn_id, result.usage)
                continue
            self._spare -= 1
            node = self._stand_in(turn_id, started.child_session, above.trace_id, above.turn_id)
            node.kind, node.label = "peer" if started.agent else "subagent", clipped(started.label, NAME)
            node.call_id, node.agent, node.background = started.call_id, started.agent, started.background
            node.started_at, node.ended_at = moment(at), moment(ended_at)
            node.seconds = round(max(0, ended_at - at), 6)
            note_result(node, result)
            self._reported[turn_id] = _counted(result.usage)

    def _supply_ancestors(self, parent: Parent) -> None:
        if parent.root_turn not in self._nodes:
            self._stand_in(parent.root_turn, parent.root_session, parent.trace_id, None)
        if parent.turn_id not in self._nodes:
            # Its own parent is gone too, and was one of those that were at work then.
            asked, reported = moment(parent.at), map(self._nodes.__getitem__, self._reported)
            at_work = (n for n in reported if (n.started_at or asked) <= asked <= (n.ended_at or asked))
            above = next((node.turn_id for node in at_work), parent.root_turn)
            self._stand_in(parent.turn_id, parent.session_id, parent.trace_id, above).kind = "subagent"

    def _stand_in(self, turn_id: str, session_id: str, trace_id: str, parent: str | None) -> TraceNode:
        node = TraceNode(turn_id=turn_id, session_id=session_id, trace_id=trace_id, parent=parent)
        node.label, node.deleted = "turn", True
        self._nodes[turn_id] = node
        return node

    def _arranged(self) -> list[TraceNode]:
        nodes = self._nodes
        for node in sorted(nodes.values(), key=lambda n: n.started_at or moment(0)):
            if node.parent is not None:
                nodes[node.parent].children.append(node.turn_id)
        ordered, pending = [], [node for node in nodes.values() if node.parent is None]
        while pending:
            ordered.append(node := pending.pop())
            node.depth = 0 if node.parent is None else nodes[node.parent].depth + 1
            pending += [nodes[child] for child in reversed(node.children)]
        for node in reversed(ordered):
            below = sum((nodes[child].total for child in node.children), node.omitted_usage)
            if node.turn_id in self._reported:
                node.usage = _less(self._reported[node.turn_id], below)
            node.total = node.usage + below
        return ordered


def _counted(usage: Usage) -> Usage:
    return NOTHING if usage == Usage() else usage


def _less(whole: Usage, part: Usage) -> Usage:
    cost = None
    if whole.cost_usd is not None and part.cost_usd is not None:
        cost = max(0.0, round(whole.cost_usd - part.cost_usd, 12))
    return Usage(
        max(0, whole.input_tokens - part.input_tokens),
        max(0, whole.cached_tokens - part.cached_tokens),
        max(0, whole.output_tokens - part.output_tokens),
        max(0, whole.reasoning_tokens - part.reasoning_tokens),
        cost,
    )
