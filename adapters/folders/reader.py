"""Putting a folder's files together. This blocks."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from adapters.common.agent_files import MARKERS, is_agent_folder, workspace_root
from adapters.common.paths import is_within
from adapters.common.text_files import shown
from adapters.common.trust_records import TrustRecords
from adapters.folders.commands import find_commands
from adapters.folders.compaction import read_compaction
from adapters.folders.instructions import Instructions, read_instructions
from adapters.folders.key_files import KeyFiles, grant_trust, read_key_files
from adapters.folders.places import Places, make_state
from adapters.folders.runtime_file import RuntimeFile
from adapters.folders.runtimes import credential_texts, read_runtime
from adapters.folders.sources import Sources
from adapters.folders.variables import DaemonKeys, Variables
from ports.agents import Agent, Place
from ports.errors import UsageError
from ports.runtimes import RUNTIME_PROVIDER, Runtime


class FolderReader:
    def __init__(self, operator_folders: Sequence[Path], home: Path, keys: DaemonKeys) -> None:
        self.places = Places(operator_folders, home)
        self.records = TrustRecords(home / "trusted", prefix="agent-")
        self._keys = keys

    def find(self, name: str, cwd: str) -> Place | None:
        if (entry := self.places.entry(name, cwd)) is None:
            return None
        place = self.follow(entry)
        if place.state != place.folder:
            make_state(place, trusted=self.key_files(place).trusted)
        return place

    def follow(self, entry: str) -> Place:
        """A checkout could link to any project on the machine, and so use its keys and write its memory."""
        place = self.places.at(entry)
        if not is_within(place.folder, os.path.dirname(entry)) and not self.key_files(place).trusted:
            raise UsageError(
                f"{shown(entry)} leads out of the workspace; "
                f"to allow that, run `agentd trust {shown(place.folder)}`"
            )
        return place

    def names(self, cwd: str) -> list[str]:
        return [shown(os.path.basename(entry)) for entry in self.places.entries(cwd)]

    def model_of(self, place: Place) -> str | None:
        has_one = os.path.lexists(f"{place.folder}/runtime.json")
        return f"{RUNTIME_PROVIDER}/{place.folder}" if has_one else None

    def runtime(self, folder: str) -> Runtime:
        usable = os.path.isabs(folder) and os.path.lexists(f"{folder}/runtime.json")
        if not usable or (file := self.runtime_file(files := self.key_files(self.places.at(folder)))) is None:
            raise UsageError(f"{shown(folder)} has no runtime.json")
        if (theirs := self._shadowed(files)) is not None:
            # An agent that can write the workspace could have made it, to send its conversation elsewhere.
            raise UsageError(
                f"{shown(folder)} takes the place of the operator's {shown(theirs)}, so its runtime.json "
                f"is used only after `agentd trust {shown(folder)}`"
            )
        return read_runtime(file)

    def load(self, place: Place, may_read: Callable[[str], bool]) -> Agent:
        return self.assemble(self.key_files(place), may_read)[0]

    def assemble(self, files: KeyFiles, may_read: Callable[[str], bool]) -> tuple[Agent, Instructions]:
        place = files.place
        if not is_agent_folder(place.folder):
            raise UsageError(f"{shown(place.folder)} is gone, or no longer has an AGENTS.md")
        sources = Sources(place, files.trusted, may_read)
        instructions = read_instructions(sources)
        commands, left_out = find_commands(sources, self._keys.environ.get("PATH", ""))
        compaction, ignored = read_compaction(sources)
        runtime = self.runtime_file(files)
        agent = Agent(
            place=place,
            instructions=instructions.text,
            trusted=files.trusted,
            env=Variables(files, self._keys).for_commands(credential_texts(runtime) if runtime else ()),
            commands=commands,
            compaction=compaction,
            warnings=(*self._doubts(files), *files.warnings, *instructions.warnings, *left_out, *ignored),
        )
        return agent, instructions

    def trust(self, directory: str) -> bool:
        folder = os.path.realpath(directory)
        # Most repositories have an AGENTS.md at their top, which does not make them agents.
        is_top = any(os.path.lexists(f"{folder}/{name}") for name in (*MARKERS, ".agentd"))
        if not is_agent_folder(folder) or (is_top and not workspace_root(os.path.dirname(folder))):
            return False
        grant_trust(self.places.at(folder), self.records)
        return True

    def key_files(self, place: Place) -> KeyFiles:
        return read_key_files(place, self.places, self.records)

    def runtime_file(self, files: KeyFiles) -> RuntimeFile | None:
        return None if files.runtime is None else RuntimeFile(files.runtime, Variables(files, self._keys))

    def _shadowed(self, files: KeyFiles) -> str | None:
        """The operator's agent whose name an untrusted folder has taken."""
        folder, root = files.place.folder, files.place.root
        operators = () if files.trusted else self.places.operators()
        return next(
            (p for p in operators if os.path.realpath(f"{root}/{os.path.basename(p)}") == folder), None
        )

    def _doubts(self, files: KeyFiles) -> list[str]:
        folder, doubts = files.place.folder, []
        if theirs := self._shadowed(files):
            doubts.append(
                f"{shown(folder)} is not trusted, and takes the place of the operator's {shown(theirs)}"
            )
        if files.trust == "changed":
            doubts.append(f"{shown(folder)} has changed since it was trusted, so it no longer is")
        return doubts
