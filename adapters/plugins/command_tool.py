"""A custom tool: a command and its manifest."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.safe_path import Places
from adapters.common.text_files import read_regular
from adapters.plugins.confined import Collected, Confinement
from ports.answers import AnswerReader, Mismatch
from ports.errors import AgentdError, UsageError
from ports.plugins import CustomToolSettings
from ports.sandbox import Command, Profile, Workspace
from ports.scene import Scene
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject, well_formed

_OUTPUT_BYTES = 4 << 20  # the loop moves what does not fit to the scratchpad
_ERROR_BYTES = 8000


@dataclass(frozen=True, slots=True)
class Definition:
    spec: ToolSpec
    manifest: Manifest
    argv: tuple[str, ...]
    timeout: float
    confinement: Confinement
    named: tuple[str, ...]  # `argv`, before its symlinks were resolved
    frozen: tuple[Path, ...]  # its files, which must be kept from agents as the config is


def define(
    name: str, table: CustomToolSettings, profile: Profile, base: Path, folder: Path, private: Sequence[Path]
) -> Definition:
    """Blocks. `./` starts at `base`, and `folder` holds the manifests. Raises UsageError."""
    if table.read_only and (profile.writable or profile.git_writes):
        raise UsageError("a read_only tool can have neither sandbox.writable nor sandbox.git_writes")
    argv = tuple(_located(word, base) for word in table.command)
    if "/" in argv[0] and not os.path.isabs(argv[0]):
        raise UsageError(f"command: write ./{argv[0]} for a program in {base}")
    if os.path.isabs(argv[0]) and not (os.path.isfile(argv[0]) and os.access(argv[0], os.X_OK)):
        raise UsageError(f"command: {argv[0]} is not an executable file")
    own = os.path.realpath(folder)
    # The sandbox shows a link's target and not the link, so what lies in the folder goes by its real path.
    argv = tuple(os.path.realpath(word) if is_within(word, str(folder)) else word for word in argv)
    files = [
        word for word in argv if os.path.isabs(word) and os.path.isfile(word) and not is_within(word, own)
    ]
    frozen = {file: os.path.realpath(file) for file in files if _needs_freezing(file)}
    profile = replace(profile, readable=(*profile.readable, *(file for file in files if file not in frozen)))
    kept = tuple(map(Path, frozen.values()))
    shown = [*([own] if os.path.isdir(own) else []), *frozen.values()]
    return Definition(
        ToolSpec(name, table.description, table.parameters),
        Manifest(table.read_only, table.modes, table.approval),
        tuple(frozen.get(word, word) for word in argv),
        table.timeout,
        Confinement(profile, shown, (*private, *kept), table.read_only),
        argv,
        kept,
    )


def _needs_freezing(file: str) -> bool:
    """Not a compiled program, such as an interpreter, which agents may need too."""
    real = os.path.realpath(file)
    return not Places().is_safe(real) and read_regular(Path(real), 4) != b"\x7fELF"


def _located(word: str, base: Path) -> str:
    if word.startswith(("./", "../", "~/")):
        return os.path.normpath(base / os.path.expanduser(word))
    return word


class CommandTool:
    def __init__(self, definition: Definition, scene: Scene, reader: AnswerReader) -> None:
        self.spec, self.manifest = definition.spec, definition.manifest
        self._definition, self._scene, self._reader = definition, scene, reader

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        try:
            await self._reader.read(msgspec.json.encode(arguments).decode(), self.spec.parameters)
        except Mismatch as mismatch:
            problems = [line for line in str(mismatch).split("\n") if line.startswith("- ")]
            raise ToolError("\n".join(["Invalid arguments:", *problems])) from None
        return Action(self.spec.name, read_only=self.manifest.read_only)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        definition, scene = self._definition, self._scene
        out, errors = Collected(_OUTPUT_BYTES), Collected(_ERROR_BYTES)

        def on_output(chunk: bytes) -> None:
            out.feed(chunk)
            context.on_output(chunk.decode(errors="replace"))

        try:
            workspace, env = await definition.confinement.prepare(
                context.sandbox, scene.rules, scene.settings, definition.named
            )
            command = Command(
                definition.argv,
                workspace,
                {**context.env, **env, "AGENTD_WORKSPACE": workspace.root},
                definition.timeout,
                msgspec.json.encode(arguments) + b"\n",
                on_errors=errors.feed,
            )
            ended = await context.sandbox.run(command, on_output)
        except (OSError, AgentdError) as error:
            raise ToolError(well_formed(f"{self.spec.name} could not start: {error}")) from None
        if not (ended.timed_out or ended.code):
            return ToolOutput(out.text or "[No output]")
        ending = f"[Exit code {ended.code}]"
        if ended.timed_out:
            ending = f"[Timed out after {definition.timeout:g} seconds and was killed.]"
        return ToolOutput("\n".join(filter(None, (out.text, errors.text, ending))), is_error=True)
