"""A hook that is a shell command."""

import os
from functools import cache

import anyio
import msgspec
from msgspec.structs import replace

from adapters.common.programs import find_program
from adapters.hooks.outcome import Run, outcome_of
from adapters.hooks.output import Output
from adapters.hooks.scripts import with_own_files
from ports.bounds import HookSpec
from ports.errors import AgentdError, UsageError
from ports.hooks import HookOutcome, Moment
from ports.sandbox import Command, Sandbox, Workspace
from ports.values import JsonObject, well_formed


class CommandHook:
    def __init__(self, spec: HookSpec, directory: str | None, sandbox: Sandbox) -> None:
        self.name = spec.name
        self._spec, self._directory, self._sandbox = spec, directory, sandbox

    async def fire(self, moment: Moment) -> HookOutcome:
        spec, output, began = self._spec, Output(), anyio.current_time()
        payload = msgspec.json.encode(_payload(spec, moment)) + b"\n"
        code = problem = None
        try:
            ended = await self._sandbox.run(await self._command(moment, payload), output.feed)
        except (OSError, AgentdError) as error:
            problem = well_formed(f"could not start: {error}")
        else:
            if ended.timed_out:
                problem = f"timed out after {spec.timeout:g} seconds"
            else:
                code = ended.code
        return outcome_of(spec, Run(payload, output, code, problem, anyio.current_time() - began))

    async def _command(self, moment: Moment, payload: bytes) -> Command:
        spec, settings, root = self._spec, moment.settings, moment.rules.workspace.root
        status = await self._sandbox.status()
        if problem := status.problem or (settings.mode == "auto" and status.problem_in_auto):
            raise UsageError(problem)
        line, workspace = spec.command, Workspace(root, profile=spec.sandbox)
        if spec.sandboxed:
            line, own = await anyio.to_thread.run_sync(with_own_files, line, self._directory, root)
            profile = replace(spec.sandbox, readable=(*spec.sandbox.readable, *own))
            workspace = await moment.rules.confine_hook(profile)
        env = {
            "PATH": settings.search_path,
            "HOOK_PROJECT_DIR": self._directory or root,
            "NO_COLOR": "1",
            "PYTHONUNBUFFERED": "1",  # or a timeout would lose what the program had printed
        }
        argv = (_shell(), "--norc", "-c", "--", line, "bash")
        return Command(argv, workspace, env, spec.timeout, stdin=payload)


def _payload(spec: HookSpec, moment: Moment) -> JsonObject:
    payload: JsonObject = {
        "point": moment.point,
        "hook": spec.name,
        "session_id": moment.session_id,
        "turn_id": moment.turn_id,
        "cwd": moment.settings.cwd,
        "mode": moment.settings.mode,
        "step": moment.steps,
        "text": moment.text,
    }
    if call := moment.call:
        payload |= {"tool": call.name, "call_id": call.id, "arguments": call.arguments}
    if result := moment.result:
        payload["result"] = {"text": result.text, "is_error": result.is_error}
    return payload


@cache
def _shell() -> str:
    """Never from the turn's PATH, which may lack it or lead into the workspace."""
    if shell := "/bin/bash" if os.access("/bin/bash", os.X_OK) else find_program("bash"):
        return shell
    raise UsageError("bash is not installed on this machine")
