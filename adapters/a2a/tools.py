"""`a2a_query` and `a2a_send`. The model names an agent, and never an address."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from anyio import to_thread
from msgspec import Meta

from adapters.a2a import wording
from adapters.a2a.dispatcher import Dispatcher
from adapters.a2a.peer import Peer
from adapters.a2a.records import Handover, Records
from adapters.a2a.report import PeerError, Report
from adapters.common.tool import READS, CoreTool
from ports.errors import suggestion
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput
from ports.values import Value

QUERY, SEND = "a2a_query", "a2a_send"
_CARD_BYTES = 8000
_UNKNOWN = "It may have got the message, so check before sending it again."


class QueryArguments(Value, frozen=True):
    agent: str
    task_id: str = ""


class SendArguments(Value, frozen=True):
    agent: str
    message: Annotated[str, Meta(min_length=1, description="Self-contained: the agent sees nothing else")]
    task_id: Annotated[str, Meta(description="An earlier task, to answer it or follow it up")] = ""


@dataclass(frozen=True, slots=True)
class Reach:
    """The agents that one turn may use, and the tasks of its session."""

    peers: Mapping[str, Peer]
    records: Records

    def peer(self, name: str) -> Peer:
        if name not in self.peers:
            raise ToolError(f"There is no remote agent {name[:80]!r}; {suggestion(name[:80], self.peers)}")
        return self.peers[name]

    async def task(self, peer: Peer, task_id: str, session_id: str) -> Handover:
        task = await to_thread.run_sync(self.records.find, session_id, task_id)
        if task is None or (task.agent, task.url) != (peer.name, peer.settings.url):
            raise ToolError(
                f"This session has handed no task {task_id[:80]!r} to {peer.name}. If it did so on another "
                "host, the task is followed there, and you will be told how it ends."
            )
        return task


class Query(CoreTool[QueryArguments]):
    """A read: all that it sends is an id which the agent itself chose."""

    def __init__(self, reach: Reach) -> None:
        about = (
            f"Read a remote agent's card, or with task_id a task's state. Agents: {', '.join(reach.peers)}."
        )
        super().__init__(QUERY, about, QueryArguments, READS)
        self._reach = reach

    def describe(self, arguments: QueryArguments, workspace: Workspace) -> Action:
        self._reach.peer(arguments.agent)
        return Action(QUERY, read_only=True)

    async def perform(self, arguments: QueryArguments, action: Action, context: ToolContext) -> ToolOutput:
        peer = self._reach.peer(arguments.agent)
        try:
            if not arguments.task_id:
                card = await (await peer.remote()).card(context.traceparent)
                return ToolOutput(wording.quoted(f"The card of {peer.name}.", card, _CARD_BYTES))
            task = await self._reach.task(peer, arguments.task_id, context.session_id)
            report = await _look_up(peer, task, context)
        except PeerError as error:
            raise ToolError(wording.explain(f"Could not query {peer.name}", error)) from None
        return ToolOutput(wording.describe(task, report, wording.RESULT_BYTES))


class Send(CoreTool[SendArguments]):
    def __init__(self, reach: Reach, dispatcher: Dispatcher, max_pending: int) -> None:
        agents = "; ".join(
            f"{name} ({peer.settings.description})" if peer.settings.description else name
            for name, peer in reach.peers.items()
        )
        about = f"Hand a task to a remote agent. Its result comes as a notice: do not poll. Agents: {agents}."
        super().__init__(SEND, about, SendArguments, Manifest())
        self._reach, self._dispatcher, self._max_pending = reach, dispatcher, max_pending

    def describe(self, arguments: SendArguments, workspace: Workspace) -> Action:
        return Action(SEND, approval=self._reach.peer(arguments.agent).settings.approval)

    async def perform(self, arguments: SendArguments, action: Action, context: ToolContext) -> ToolOutput:
        peer = self._reach.peer(arguments.agent)
        pending = [task for task in await self._dispatcher.pick_up(context.session_id) if task.notice is None]
        if len(pending) >= self._max_pending or self._dispatcher.is_full:
            raise ToolError("Not sent: too many remote tasks are pending. Wait for a result.")
        earlier = (
            await self._earlier(peer, arguments.task_id, pending, context) if arguments.task_id else None
        )
        try:
            task, report = await self._dispatcher.hand_over(peer, arguments.message, earlier, context)
        except PeerError as error:
            if error.unsent:
                raise ToolError(wording.explain(f"Not handed to {peer.name}", error)) from None
            raise ToolError(wording.explain(f"Outcome unknown at {peer.name}", error, _UNKNOWN)) from None
        if report.state == "working":
            advice = "Its result will come as a notice. Go on with other work, or end your reply to wait."
            return ToolOutput(f"Handed to {peer.name} as {task.id}. {advice}")
        text = wording.describe(task, report, wording.RESULT_BYTES)
        return ToolOutput(text, is_error=report.state in ("failed", "rejected"))

    async def _earlier(
        self, peer: Peer, task_id: str, pending: list[Handover], context: ToolContext
    ) -> Report:
        task = await self._reach.task(peer, task_id, context.session_id)
        try:
            report = await _look_up(peer, task, context)
        except PeerError as error:
            raise ToolError(wording.explain(f"Not handed to {peer.name}", error)) from None
        untold = any((each.url, each.remote_id) == (task.url, task.remote_id) for each in pending)
        if untold and report.state == "working":
            raise ToolError(f"Not sent: {task.id} is still being worked on. Wait for its notice.")
        if untold:  # or two followers would both tell of its next status
            raise ToolError(
                f"Not sent: a notice about {task.id} is on its way. End your reply to wait for it."
            )
        return report


async def _look_up(peer: Peer, task: Handover, context: ToolContext) -> Report:
    if not task.remote_id:
        return Report("replied", "", "", task.context_id)
    return await (await peer.remote()).look_up(task.remote_id, context.traceparent)
