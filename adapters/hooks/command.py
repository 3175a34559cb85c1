"""A hook that is a shell command."""

import os
from pathlib import Path

import anyio
import msgspec
from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.programs import find_bash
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
        if problem := status.problem_in(settings.mode):
            raise UsageError(problem)
        line, workspace = spec.command, Workspace(root, profile=spec.sandbox)
        search_path = settings.search_path
        if spec.sandboxed:
            line, own = await anyio.to_thread.run_sync(with_own_files, line, self._directory, root)
            profile = replace(spec.sandbox, readable=(*spec.sandbox.readable, *own))
            workspace = await moment.rules.confine_hook(profile, masked=spec.path_rules)
        else:
            search_path = await anyio.to_thread.run_sync(
                _beyond_the_agent, search_path, moment.rules.workspace
            )
        env = {
            "PATH": search_path,
            "HOOK_PROJECT_DIR": self._directory or root,
            "NO_COLOR": "1",
            "PYTHONUNBUFFERED": "1",  # or a timeout would lose what the program had printed
        }
        argv = (find_bash(), "--norc", "-c", "--", line, "bash")
        return Command(argv, workspace, env, spec.timeout, stdin=payload)


def _beyond_the_agent(search_path: str, workspace: Workspace) -> str:
    """Or the agent could put a program of its own where an unconfined hook would run it."""
    writable = (workspace.root, *workspace.profile.writable)

    def is_safe(entry: str) -> bool:
        steps = (os.path.realpath(step) for step in (Path(entry), *Path(entry).parents))
        return os.path.isabs(entry) and not any(is_within(step, top) for step in steps for top in writable)

    return os.pathsep.join(filter(is_safe, search_path.split(os.pathsep))) or os.defpath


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
