"""One of a trusted bundle's hooks."""

import re
from collections import deque
from dataclasses import dataclass

import anyio
import msgspec
from anyio import to_thread

from adapters.common.programs import find_bash
from adapters.plugins.bundles import answers
from adapters.plugins.bundles.answers import Said
from adapters.plugins.bundles.calls import Shown, shown_calls
from adapters.plugins.bundles.contents import POINTS, Handler
from adapters.plugins.bundles.payload import payload_for
from adapters.plugins.bundles.store import Installed, Store
from adapters.plugins.confined import Collected, Confinement
from ports.errors import AgentdError
from ports.hooks import HookOutcome, HookReport, Moment
from ports.sandbox import Command, Exit, Sandbox
from ports.values import well_formed

_OUTPUT_BYTES = 1 << 20
_REASON, _CONTEXT = 4000, 10_000  # characters
_REMEMBERED_TURNS = 1000


@dataclass(frozen=True, slots=True)
class Trusted:
    store: Store
    bundle: Installed
    digest: str
    confinement: Confinement
    sandbox: Sandbox


class BundleHook:
    def __init__(self, trusted: Trusted, handler: Handler) -> None:
        self.name = f"{trusted.bundle.name}:{handler.event}"
        self._trusted, self._handler = trusted, handler
        self._sent_back: deque[str] = deque(maxlen=_REMEMBERED_TURNS)

    async def fire(self, moment: Moment) -> HookOutcome | None:
        if not self._fits(moment):
            return None
        if moment.call is None:
            return await self._fire(moment, None)
        outcomes: list[HookOutcome] = []
        for call in shown_calls(moment):
            fits = self._handler.matches(call.name, *call.other_names)
            if fits and (outcome := await self._fire(moment, call)):
                if outcome.veto is not None:
                    return outcome
                outcomes.append(outcome)
        context = "\n".join(dict.fromkeys(one.context for one in outcomes if one.context))
        return HookOutcome(None, context[: 2 * _CONTEXT] or None, outcomes[-1].report) if outcomes else None

    async def _fire(self, moment: Moment, call: Shown | None) -> HookOutcome | None:
        trusted, handler, began = self._trusted, self._handler, anyio.current_time()
        digest = await to_thread.run_sync(trusted.store.trusted_digest, trusted.bundle.name)
        if digest is None:  # the operator has withdrawn it
            return None
        out, errors, code = Collected(_OUTPUT_BYTES), Collected(_REASON), None
        try:
            if digest != trusted.digest:
                raise AgentdError("its bundle has been updated, so the operator must reload agentd")
            ended = await self._run(moment, call, out, errors)
        except (OSError, AgentdError) as error:
            said = Said(failure=well_formed(f"could not start: {error}"))
        else:
            if ended.timed_out:
                said = Said(failure=f"timed out after {handler.timeout:g} seconds")
            else:
                code, said = ended.code, answers.read(handler.event, ended.code, out.text, errors.text)
        output = "\n".join(filter(None, (errors.text, out.text)))[:_REASON]
        seconds = round(anyio.current_time() - began, 3)
        return self._outcome(moment, said, HookReport(code, seconds, output, said.failure or said.problem))

    def _fits(self, moment: Moment) -> bool:
        handler = self._handler
        if POINTS[handler.event] != moment.point:
            return False
        if moment.result and moment.result.is_error != (handler.event == "PostToolUseFailure"):
            return False
        if moment.call:
            return True
        return handler.event == "Stop" or (moment.session_steps == 0 and handler.matches("startup"))

    async def _run(self, moment: Moment, call: Shown | None, out: Collected, errors: Collected) -> Exit:
        trusted, handler = self._trusted, self._handler
        workspace, env = await trusted.confinement.prepare(trusted.sandbox, moment.rules, moment.settings)
        places = {"CLAUDE_PLUGIN_ROOT": str(trusted.bundle.root), "CLAUDE_PROJECT_DIR": workspace.root}
        argv: tuple[str, ...] = (find_bash(), "--norc", "-c", "--", handler.command, "bash")
        if handler.args is not None:
            words = (handler.command, *handler.args)
            argv = tuple(re.sub(r"\$\{(\w+)\}", lambda m: places.get(m[1], m[0]), word) for word in words)
        payload = payload_for(handler.event, moment, call, sent_back=moment.turn_id in self._sent_back)
        stdin = msgspec.json.encode(payload) + b"\n"
        command = Command(argv, workspace, {**env, **places}, handler.timeout, stdin, on_errors=errors.feed)
        return await trusted.sandbox.run(command, out.feed)

    def _outcome(self, moment: Moment, said: Said, report: HookReport) -> HookOutcome:
        context, objection = (said.context or "")[:_CONTEXT] or None, said.objection
        if said.failure and moment.point == "pre_tool":
            objection = f"The hook {self.name!r} {said.failure}"
        if moment.point == "post_session":
            context = None  # it could keep the turn from ending
        if objection is None or self._handler.in_background or moment.point == "pre_session":
            return HookOutcome(None, context, report)
        reason = objection.strip()[:_REASON] or f"The hook {self.name!r} objects, and gives no reason."
        if moment.point == "post_tool":
            return HookOutcome(None, "\n".join(filter(None, (reason, context))), report)
        if moment.point == "post_session":
            self._sent_back.append(moment.turn_id)
        return HookOutcome(reason, context, report)
