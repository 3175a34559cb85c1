"""Putting a turn's approvals to the person in the editor, one at a time."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import anyio
from acp import RequestError, schema
from acp.agent.connection import AgentSideConnection
from pydantic import ValidationError

from agentd.bridges.backend import Backend
from agentd.bridges.editor import calls
from agentd.bridges.editor.view import View
from agentd.bridges.story import as_own
from agentd.cli import terminal
from agentd.cli.approvals import answer_to, describe, options_of, overruled
from agentd.client import RpcError
from agentd.client._wire import Json
from ports.bell import Bell
from ports.modes import READING_MODES

Choice: TypeAlias = tuple[schema.PermissionOption, Json]

_DENY: Json = {"decision": "deny"}
_NO_FORMS = "This editor cannot take a typed answer here. If you need one, end your reply with the question."


@dataclass(frozen=True, slots=True)
class Desk:
    editor: AgentSideConnection
    backend: Backend
    view: View
    session_id: str
    cwd: str
    modes: Sequence[str]
    takes_forms: bool


class Permissions:
    def __init__(self, desk: Desk, cancel_turn: Callable[[], None]) -> None:
        self._desk, self._cancel_turn = desk, cancel_turn
        self._waiting: dict[str, Json] = {}
        self._news = Bell()
        self._asking: tuple[str, anyio.CancelScope] | None = None

    def hear(self, item: Json) -> None:
        item = as_own(item)
        if item["type"] == "approval.requested":
            self._waiting[item["data"]["approval_id"]] = item["data"]
            self._news.ring()
        elif item["type"] == "approval.decided":  # perhaps elsewhere, so the question is withdrawn
            self._waiting.pop(item["data"]["approval_id"], None)
            if self._asking and self._asking[0] == item["data"]["approval_id"]:
                self._asking[1].cancel()

    async def keep_asking(self) -> None:
        while True:
            while not self._waiting:
                await self._news.wait()
            request, decision = self._waiting.pop(next(iter(self._waiting))), None
            with anyio.CancelScope() as asking:
                self._asking = request["approval_id"], asking
                decision = await self._ask(request)
            if decision:
                with suppress(ConnectionError):  # the turn's own stream fails too, and says so
                    await self._decide(request["approval_id"], decision)

    async def _ask(self, request: Json) -> Json | None:
        desk, is_question = self._desk, request["kind"] == "question"
        try:
            if is_question and desk.takes_forms:
                return await self._ask_in_form(request)
            if is_question and not options_of(request):
                return {**_DENY, "message": _NO_FORMS}
            choices = _choices(request, desk.modes)
            cwd = desk.cwd
            if "label" in request:  # a child may be in a worktree
                cwd = (await desk.backend.call("approval/get", approval_id=request["approval_id"]))["cwd"]
            shown, options = calls.to_approve(request, cwd), [option for option, _ in choices]
            outcome = (await desk.editor.request_permission(desk.session_id, shown, options)).outcome
        except (RequestError, RpcError, ValidationError):
            return {**_DENY, "message": "The editor could not ask."}
        except ConnectionError:
            outcome = schema.DeniedOutcome()
        if isinstance(outcome, schema.AllowedOutcome):
            return next((meant for option, meant in choices if option.option_id == outcome.option_id), _DENY)
        self._cancel_turn()
        return None

    async def _ask_in_form(self, request: Json) -> Json:
        field = schema.ElicitationStringPropertySchema(title="Your answer")
        form = schema.ElicitationFormSessionMode(
            session_id=self._desk.session_id,
            tool_call_id=request["call_id"],
            requested_schema=schema.ElicitationSchema(properties={"answer": field}, required=["answer"]),
        )
        response = await self._desk.editor.create_elicitation("\n".join(describe(request)), form)
        match response:
            case schema.AcceptElicitationResponse(content={"answer": str(typed)}) if typed.strip():
                return {"decision": "allow", "message": answer_to(request, typed.strip())}
        return _DENY

    async def _decide(self, approval_id: str, decision: Json) -> None:
        try:
            standing = await self._desk.backend.call("approval/decide", approval_id=approval_id, **decision)
        except RpcError as refusal:
            await self._desk.view.notice(str(refusal))
            if refusal.kind != "forbidden" and decision is not _DENY:  # or it would wait for good
                await self._decide(approval_id, _DENY)
        else:
            if complaint := overruled(standing, decision):
                await self._desk.view.notice(complaint)


def _choices(request: Json, modes: Sequence[str]) -> list[Choice]:
    if request["kind"] == "question":
        answers = [
            _allow(f"answer_{number}", terminal.exact(text), message=text)
            for number, text in enumerate(options_of(request), 1)
        ]
        return [*answers, _reject("Skip")]
    if request["kind"] == "plan":
        writing = [mode for mode in modes if mode not in READING_MODES]
        return [*(_allow(mode, f"Yes, in mode {mode}", mode=mode) for mode in writing), _reject("No")]
    always = schema.PermissionOption(option_id="session", name="Allow for this session", kind="allow_always")
    return [
        _allow("once", "Allow once"),
        (always, {"decision": "allow", "scope": "session"}),
        _reject("Reject"),
    ]


def _allow(option_id: str, name: str, **details: str) -> Choice:
    option = schema.PermissionOption(option_id=option_id, name=name, kind="allow_once")
    return option, {"decision": "allow", **details}


def _reject(name: str) -> Choice:
    return schema.PermissionOption(option_id="reject", name=name, kind="reject_once"), _DENY
