"""The `bash` tool."""

import math
from typing import Annotated

from msgspec import Meta

from adapters.common.programs import find_bash
from adapters.common.tool import ACTS, CoreTool
from adapters.tools.capture import HEAD_BYTES, TAIL_BYTES, capturing
from adapters.tools.jobs import available
from ports.background import Jobs
from ports.sandbox import Command, Workspace
from ports.tools import Action, Extra, ToolContext, ToolError, ToolOutput
from ports.values import Value

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
MAX_COMMAND_BYTES = 128 * 1024 - 1  # Linux's limit on one argument

_VERDICT_BYTES = 90  # for the line that says how it ended
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "DEBIAN_FRONTEND": "noninteractive",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "PIP_NO_INPUT": "1",
    "PYTHONUNBUFFERED": "1",  # or a timeout would lose what the program had printed
}


class BashArguments(Value, frozen=True):
    command: Annotated[str, Meta(description="The command line")]
    timeout: Annotated[
        float,
        Meta(ge=0, le=MAX_SECONDS, description=f"Seconds. Default {DEFAULT_SECONDS}, at most {MAX_SECONDS}"),
    ] = 0
    network: Annotated[bool, Meta(description="Ask for the whole network, which may need approval")] = False
    git_write: Annotated[bool, Meta(description="Ask to write to .git, which may need approval")] = False
    background: Annotated[
        bool, Meta(description="For servers and long work: keep it running as a job. Needs no & or timeout")
    ] = False


class Bash(CoreTool[BashArguments]):
    def __init__(self, jobs: Jobs | None) -> None:
        super().__init__(
            "bash",
            "Run a command with bash and get its output. Each call starts afresh in the working directory, "
            "with no terminal or input, and whatever it leaves running is killed. "
            "To read, search or edit files, prefer the other tools.",
            BashArguments,
            ACTS,
        )
        self._jobs = jobs

    def describe_at_once(self, arguments: BashArguments, workspace: Workspace) -> Action:
        return self.describe(arguments, workspace)

    def describe(self, arguments: BashArguments, workspace: Workspace) -> Action:
        if not arguments.command.strip():
            raise ToolError("'command' is empty.")
        if len(arguments.command.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(
                f"'command' is longer than {MAX_COMMAND_BYTES} bytes. Save it with write_file and run that."
            )
        extras: dict[Extra, bool] = {"git_write": arguments.git_write, "network": arguments.network}
        wants = tuple(extra for extra, wanted in extras.items() if wanted)
        return Action(self.spec.name, command=arguments.command, wants=wants)

    async def perform(self, arguments: BashArguments, action: Action, context: ToolContext) -> ToolOutput:
        argv = (find_bash(), "--norc", "-c", "--", arguments.command, "bash")
        timeout = arguments.timeout or (math.inf if arguments.background else DEFAULT_SECONDS)
        # With a CDPATH, `cd` could go elsewhere than the policy has checked.
        env, session_id = {**_UNATTENDED, **context.env, "CDPATH": ""}, context.session_id
        command = Command(argv, context.workspace, env, timeout, neighbourhood=session_id or None)
        if arguments.background:
            jobs = available(self._jobs)
            return await jobs.start(session_id, context.turn_id, arguments.command, command, context.sandbox)
        room = min(context.room, HEAD_BYTES + TAIL_BYTES) - _VERDICT_BYTES
        async with capturing(context, self.spec.name, room) as capture:
            ended = await context.sandbox.run(command, capture.feed)
            output = (await capture.finish()).removesuffix("\n")

        if ended.timed_out:
            verdict = (
                f"[Timed out after {timeout:g} seconds and was killed. 'timeout' can be up to {MAX_SECONDS}.]"
            )
        elif ended.code:
            verdict = f"[Exit code {ended.code}]"
        else:
            return ToolOutput(output if output.strip() else "[Exit code 0, no output]")
        return ToolOutput(f"{output}\n{verdict}" if output else verdict, is_error=True)
