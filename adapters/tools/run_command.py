"""The `run_command` tool: the executables under an agent's tools/."""

import math
import os
import re
from collections.abc import Awaitable, Sequence
from itertools import accumulate
from typing import Annotated

import msgspec
from anyio import to_thread

from adapters.common.arguments import MAY_HOLD_NUL, Signature
from adapters.common.paths import display
from adapters.common.scripts import script_problem
from adapters.common.tool import plain_errors
from adapters.tools.bash import MAX_COMMAND_BYTES
from adapters.tools.capture import capturing
from ports.agents import Agent
from ports.errors import suggestion
from ports.sandbox import Command, Exit, Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject, Value, well_formed

NAME = "run_command"
DEFAULT_SECONDS = 900
STREAM_BYTES = 4000

_TIMEOUT_VARIABLE = "WACKYPUB_COMMAND_TIMEOUT_SECONDS"
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MOST_ARGV_BYTES = 1_000_000
_MOST_LISTED_CHARACTERS = 4000
_FRAME_BYTES = 100  # for the tags, and the line that says how it ended


class RunArguments(Value, frozen=True):
    command: str
    args: list[str] = []
    stdin: Annotated[str, MAY_HOLD_NUL] = ""


class RunCommand:
    manifest = Manifest()  # an approval binds to stdin and to the values of env, which no Action shows

    def __init__(self, agent: Agent, timeout: float | None) -> None:
        self._agent, self._timeout = agent, timeout
        self._signature = Signature(RunArguments)
        schema = self._signature.schema()
        schema["properties"]["env"] = {"type": "object", "additionalProperties": {"type": "string"}}
        description = (
            'Run one of your own commands, with no shell. In args and stdin, <SCRATCHPAD_DATA id="k3f9" /> '
            f"stands for that entry. Commands: {_listed(sorted(agent.commands))}"
        )
        self.spec = ToolSpec(NAME, description, schema)

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        call, env = self._parse(arguments)
        return Action(NAME, program=(call.command, *call.args), env=tuple(sorted(env)))

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        (call, env), agent, timeout = self._parse(arguments), self._agent, self._seconds()
        argv = (agent.commands[call.command], *await _expanded_args(action, context))
        vouched = {**context.env, **agent.env} if agent.trusted else context.env
        variables = {**context.env, **agent.env, "AGENTD_WORKSPACE": context.workspace.root, **env}
        argv, variables = _with_path_set_inside(argv, variables, vouched.get("PATH"))
        stdin = await pad.expand_input(call.stdin) if (pad := context.scratchpad) else call.stdin.encode()
        room = min(STREAM_BYTES, (context.room - _FRAME_BYTES) // 2)
        async with capturing(context, NAME, room) as out, capturing(context, NAME, room) as errors:
            command = Command(
                argv,
                context.workspace,
                variables,
                timeout,
                stdin,
                neighbourhood=context.session_id or None,
                cwd=agent.place.folder,
                on_errors=errors.feed,
            )
            with plain_errors(f"{call.command} could not start"):
                ended = await _explained(agent.commands[call.command], context.sandbox.run(command, out.feed))
            parts = [f"<STDOUT>{await out.finish()}</STDOUT>"]
            if complaints := await errors.finish():
                parts.append(f"<STDERR>{complaints}</STDERR>")
        if ended.timed_out:
            parts.append(f"[Timed out after {timeout:g} seconds and was killed.]")
        elif ended.code:
            parts.append(f"[Exit code {ended.code}]")
        return ToolOutput("\n".join(parts), is_error=ended.timed_out or ended.code != 0)

    def _parse(self, arguments: JsonObject) -> tuple[RunArguments, dict[str, str]]:
        call = self._signature.parse({name: value for name, value in arguments.items() if name != "env"})
        if call.command not in self._agent.commands:
            advice = well_formed(suggestion(call.command[:255], self._agent.commands))
            raise ToolError(f"There is no command {call.command[:60]!r}; {advice}")
        _check_sizes(call.args)
        return call, _variables(arguments.get("env") or {})

    def _seconds(self) -> float:
        seconds = self._timeout
        if seconds is None:
            given = self._agent.env.get(_TIMEOUT_VARIABLE) or os.environ.get(_TIMEOUT_VARIABLE) or "0"
            if not re.fullmatch(r"-1|[0-9]+(\.[0-9]+)?", given.strip()):
                raise ToolError(
                    f"Not run: {_TIMEOUT_VARIABLE} must be a number of seconds, or -1 for no limit."
                )
            seconds = float(given)
        return math.inf if seconds < 0 else seconds or DEFAULT_SECONDS


async def _explained(program: str, running: Awaitable[Exit]) -> Exit:
    try:
        return await running
    except OSError:
        if problem := await to_thread.run_sync(script_problem, program):
            raise OSError(problem) from None
        raise


async def _expanded_args(action: Action, context: ToolContext) -> Sequence[str]:
    """Whoever allowed the call saw only its macros, so what they stand for must pass the policy itself."""
    name, *written = action.program
    if context.scratchpad is None:
        return written
    args, size = [], 0
    for each in written:
        args.append(await context.scratchpad.expand(each, MAX_COMMAND_BYTES))
        if (size := size + len(args[-1])) > _MOST_ARGV_BYTES:
            break
    _check_sizes(args)
    expanded = msgspec.structs.replace(action, program=(name, *args))
    if args != written and not (context.permits and await context.permits(expanded)):
        raise ToolError(
            "Not run: with its macros expanded, this call is denied or needs an approval of its own. "
            "Write the arguments out, or pass the entry as stdin."
        )
    return args


def _with_path_set_inside(
    argv: tuple[str, ...], env: dict[str, str], vouched: str | None
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The sandbox reveals what PATH names, even in hidden places. So it never sees an untrusted one."""
    if env.get("PATH") == vouched:
        return argv, env
    if "=" in argv[0]:  # env(1) would take it for a variable, and run the first argument
        raise ToolError("Not run: PATH cannot be set for a command that has '=' in its own path.")
    outside = {name: value for name, value in env.items() if name != "PATH"}
    return ("/usr/bin/env", f"PATH={env['PATH']}", *argv), outside | ({"PATH": vouched} if vouched else {})


def _check_sizes(args: Sequence[str]) -> None:
    sizes = [len(each.encode()) for each in args]
    if max(sizes, default=0) > MAX_COMMAND_BYTES or sum(sizes) > _MOST_ARGV_BYTES:
        raise ToolError(
            f"An argument can have {MAX_COMMAND_BYTES} bytes, and all of them {_MOST_ARGV_BYTES}. Use stdin."
        )
    if any("\0" in each for each in args):
        raise ToolError("An argument cannot hold a NUL byte. Use stdin.")


def _variables(given: object) -> dict[str, str]:
    if not isinstance(given, dict) or any(type(value) not in (str, int) for value in given.values()):
        raise ToolError("Invalid arguments: 'env' must be an object of strings.")
    env = {name: well_formed(str(value)) for name, value in given.items()}
    for name, value in env.items():
        if not _VARIABLE_NAME.fullmatch(name) or "\0" in value:
            raise ToolError(f"Invalid arguments: the variable {name[:60]!r} has an illegal name or value.")
    return env


def _listed(names: Sequence[str]) -> str:
    shown = [display(name, "/") for name in names]
    count = sum(size <= _MOST_LISTED_CHARACTERS for size in accumulate(len(name) + 2 for name in shown))
    return ", ".join(shown[:count]) + (f" and {len(shown) - count} more" if count < len(shown) else "")
