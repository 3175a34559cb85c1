"""Each method, as a translation onto the service. A method `a/b` is handled by `a_b`."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from anyio import to_thread
from msgspec import Struct

from agentd import __version__
from agentd.config import check_assumptions, config_file
from agentd.rpc import messages
from agentd.rpc import protocol as wire
from agentd.rpc.agent_methods import AgentMethods
from agentd.rpc.console import ConsoleMethods
from agentd.rpc.forks import ForkMethods
from agentd.rpc.lines import Lines
from agentd.rpc.peers import Peer
from agentd.rpc.rewinds import RewindMethods
from agentd.rpc.schedules import ScheduleMethods
from agentd.rpc.shapes import NoParams, SessionParams, TurnParams
from agentd.rpc.traces import TraceMethods
from agentd.rpc.usage import UsageMethods
from agentd.rpc.workspaces import WorkspaceMethods
from agentd.service.feed import Item, Subscription
from agentd.service.insight import Explanation, PromptParts
from agentd.service.requests import TurnRequest
from agentd.service.service import Service, Started
from agentd.service.trust import Trusted
from ports.errors import Conflict, Forbidden, NotFound, UsageError
from ports.events import ApprovalDecided
from ports.feed import Delta
from ports.journal import Approval, SessionFilter, SessionInfo, TurnInfo
from ports.values import JsonObject

Listening = wire.StartParams | wire.FollowParams | wire.SubscribeParams


class Later(Struct, frozen=True):
    """An answer that takes long, so the connection reads on meanwhile."""

    result: Callable[[], Awaitable[object]]
    until_sent: AbstractContextManager[None] = nullcontext()


class Streaming(Struct, frozen=True):
    """An answer that notifications follow."""

    result: object
    subscription: Subscription
    stream: Callable[[], Awaitable[None]]


class Methods(
    AgentMethods,
    ConsoleMethods,
    ForkMethods,
    RewindMethods,
    ScheduleMethods,
    TraceMethods,
    UsageMethods,
    WorkspaceMethods,
):
    def __init__(self, service: Service, lines: Lines, peer: Peer) -> None:
        self._service, self._lines, self._peer = service, lines, peer

    async def daemon_status(self, params: NoParams) -> wire.DaemonStatus:
        counts, sandbox = await self._service.status()
        model, config = self._service.settings.model, await to_thread.run_sync(config_file)
        return wire.DaemonStatus(
            __version__,
            wire.PROTOCOL_VERSION,
            os.getpid(),
            config,
            model,
            sandbox,
            journal=self._service.journal_place,
            front_door=self._service.settings.cluster.description,
            **counts,
        )

    async def turn_start(self, params: wire.StartParams) -> Started | Streaming:
        check_assumptions(self._service.settings, params.assume)
        if params.attend and not params.follow:
            raise UsageError("turn/start: attend needs follow, which brings the questions")
        started = await self._service.start(params, attended=self._attends(params))
        return self._following(started, started, params) if params.follow else started

    async def turn_get(self, params: wire.GetParams) -> wire.TurnState | Later:
        async def unparked() -> wire.TurnState:
            return _state(await self._service.until_unparked(params.turn_id))

        return Later(unparked) if params.until_unparked else _state(await self._service.turn(params.turn_id))

    async def turn_wait(self, params: TurnParams) -> Later:
        return Later(partial(self._service.wait, params.turn_id), self._service.waiters.owed(params.turn_id))

    async def turn_follow(self, params: wire.FollowParams) -> Streaming:
        turn = await self._service.turn(params.turn_id)
        return self._following(turn, _state(turn), params, params.after)

    async def turn_cancel(self, params: TurnParams) -> wire.TurnState:
        return _state(await self._service.cancel(params.turn_id))

    async def session_steer(self, params: wire.SteerParams) -> Started:
        return await self._service.steer(params.session_id, params.prompt, params.turn_id)

    async def session_list(self, params: wire.ListParams) -> wire.SessionPage:
        where = SessionFilter(params.search, params.parent, recent=params.order == "updated")
        page = await self._service.sessions(params.cursor, params.limit + 1, where)
        return wire.SessionPage(
            page[: params.limit], page[-2].session_id if len(page) > params.limit else None
        )

    async def session_get(self, params: SessionParams) -> wire.SessionDetail:
        session, turns = await self._service.session(params.session_id)
        return wire.SessionDetail(session, [_state(turn) for turn in turns])

    async def session_mode(self, params: wire.ModeParams) -> SessionInfo:
        self._peer.require_approver()
        return await self._service.change_mode(params.session_id, params.mode, self._peer.name)

    async def session_delete(self, params: SessionParams) -> wire.Deleted:
        self._peer.require_operator()
        await self._service.housekeeping.delete(params.session_id)
        return wire.Deleted(params.session_id)

    async def session_events(self, params: wire.EventsParams) -> wire.EventPage:
        records = await self._service.events(params.session_id, params.after, params.limit)
        events = [wire.WireEvent.of(params.session_id, record) for record in records]
        return wire.EventPage(events, records[-1].seq if records else params.after)

    async def session_subscribe(self, params: wire.SubscribeParams) -> Streaming:
        await self._service.session(params.session_id)
        subscription = self._subscription(params.session_id, params)
        stream = partial(subscription.pump, params.after, partial(self._notify, params.session_id))
        return Streaming(wire.Subscribed(params.session_id, params.after), subscription, stream)

    async def approval_list(self, params: wire.ApprovalsParams) -> wire.ApprovalList:
        return wire.ApprovalList(await self._service.approvals(params.session_id))

    async def approval_get(self, params: wire.ApprovalParams) -> Approval:
        return await self._service.approval(params.approval_id)

    async def approval_decide(self, params: wire.DecideParams) -> ApprovalDecided:
        self._peer.require_approver()
        return await self._service.decide(
            params.approval_id,
            params.decision,
            self._peer.name,
            params.message,
            scope=params.scope,
            mode=params.mode,
        )

    async def policy_explain(self, params: wire.ExplainParams) -> Explanation:
        check_assumptions(self._service.settings, params.assume)
        request = TurnRequest("", params.cwd, agent=params.agent, mode=params.mode, approver=params.approver)
        return await self._service.explain(request, params.tool, params.arguments)

    async def prompt_show(self, params: wire.PromptParams) -> PromptParts:
        check_assumptions(self._service.settings, params.assume)
        return await self._service.prompt(TurnRequest("", params.cwd, agent=params.agent, mode=params.mode))

    async def trust_grant(self, params: wire.TrustParams) -> Trusted:
        self._peer.require_operator()
        return await self._service.trust(params.directory)

    async def trust_revoke(self, params: wire.TrustParams) -> wire.Revoked:
        self._peer.require_operator()
        host = self._service.settings.cluster.member_host
        return wire.Revoked(params.directory, await self._service.revoke(params.directory), host)

    async def inject(self, line: JsonObject) -> JsonObject:
        """A bare `{"prompt", "session_id"}` line, answered as wrappers of agent CLIs expect."""
        try:
            self._peer.require_outsider()
            steer = messages.convert(line, wire.SteerParams, "steer")
            await self._service.steer(steer.session_id, steer.prompt, steer.turn_id, mid_run=True)
        except Exception as error:
            reason = "bad_request" if isinstance(error, UsageError) else "internal"
            reason = "not_injectable" if isinstance(error, NotFound | Conflict | Forbidden) else reason
            return {"ok": False, "reason": reason, "error": messages.describe(error)["message"]}
        return {"ok": True}

    def _attends(self, params: Listening) -> bool:
        """Someone who may not approve just listens, or a turn would wait for them in vain."""
        return params.attend and self._peer.may_approve

    def _subscription(self, session_id: str, params: Listening) -> Subscription:
        return self._service.subscribe(session_id, deltas=params.deltas, attend=self._attends(params))

    def _following(
        self, turn: Started | TurnInfo, answer: object, params: Listening, after: int = 0
    ) -> Streaming:
        subscription = self._subscription(turn.session_id, params)

        async def stream() -> None:
            with self._service.waiters.owed(turn.turn_id):
                result = await self._service.follow(
                    turn.turn_id, subscription, partial(self._notify, turn.session_id), after
                )
                await self._lines.send([messages.notification("result", result)])

        return Streaming(answer, subscription, stream)

    async def _notify(self, session_id: str, items: Sequence[Item]) -> None:
        await self._lines.send(
            messages.notification("delta", item)
            if isinstance(item, Delta)
            else messages.notification("event", wire.WireEvent.of(session_id, item))
            for item in items
        )


def _state(turn: TurnInfo) -> wire.TurnState:
    return wire.TurnState(turn.session_id, turn.turn_id, turn.status)
