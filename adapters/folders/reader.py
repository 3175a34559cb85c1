"""Putting a folder's files together. This blocks."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adapters.common.agent_files import MARKERS, is_agent_folder, workspace_root
from adapters.common.agent_watches import Watches
from adapters.common.paths import is_within, shown
from adapters.common.trust_records import TrustRecords, explained
from adapters.folders.commands import find_commands
from adapters.folders.compaction import read_compaction
from adapters.folders.creation import create_folder
from adapters.folders.credentials import parted
from adapters.folders.daemon_keys import DaemonKeys
from adapters.folders.instructions import Instructions, read_instructions
from adapters.folders.key_files import KeyFiles, grant_trust, read_key_files
from adapters.folders.places import Places, make_state
from adapters.folders.runtime_file import RuntimeFile
from adapters.folders.runtimes import read_runtime
from adapters.folders.sources import Sources
from adapters.folders.tampering import accept, refuse_tampered
from adapters.folders.variables import Variables
from ports.agent_place import Place
from ports.agents import OPERATOR_PREFIX, Agent
from ports.errors import UsageError
from ports.runtimes import RUNTIME_PROVIDER, Runtime


class FolderReader:
    def __init__(self, operator_folders: Sequence[Path], home: Path, keys: DaemonKeys) -> None:
        self.places = Places(operator_folders, home)
        self.records = TrustRecords(home / "trusted", prefix="agent-")
        self._keys, self._watches = keys, Watches(home)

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
        top, name = os.path.split(entry)
        if is_within(top, place.folder):
            raise UsageError(
                f"{shown(entry)} leads to {shown(place.folder)}, which holds it; remove the link"
            )
        if not is_within(place.folder, top) and not self.key_files(place).trusted:
            raise UsageError(
                f"{shown(entry)} leads out of the workspace; "
                f"to allow that, run `agentd trust {shown(place.folder)}`"
            )
        taken = place.root is not None and self.places.entry(OPERATOR_PREFIX + name, top) is not None
        return replace(place, shadows=True) if taken and not self.key_files(place).trusted else place

    def create(self, name: str, cwd: str) -> Place:
        place = self.places.at(create_folder(name, cwd))
        with explained(f"cannot record {shown(place.folder)} as it is"):
            self._watches.accept(place.folder, [f"{place.root}/{marker}" for marker in MARKERS])
        return place

    def names(self, cwd: str) -> list[str]:
        return [shown(os.path.basename(entry)) for entry in self.places.entries(cwd)]

    def model_of(self, place: Place) -> str | None:
        has_one = os.path.lexists(f"{place.folder}/runtime.json")
        if has_one and place.shadows:
            self._refuse_shadow(self.key_files(place))
        return f"{RUNTIME_PROVIDER}/{place.folder}" if has_one else None

    def runtime(self, folder: str) -> Runtime:
        usable = os.path.isabs(folder) and os.path.lexists(f"{folder}/runtime.json")
        if not usable or (file := self.runtime_file(files := self.key_files(self.places.at(folder)))) is None:
            raise UsageError(f"{shown(folder)} has no runtime.json")
        self._refuse_shadow(files)
        refuse_tampered(files, self._watches)
        return read_runtime(file)

    def load(self, place: Place, may_read: Callable[[str], bool]) -> Agent:
        return self.assemble(self.key_files(place), may_read)[0]

    def assemble(self, files: KeyFiles, may_read: Callable[[str], bool]) -> tuple[Agent, Instructions]:
        place = files.place
        if not is_agent_folder(place.folder):
            raise UsageError(f"{shown(place.folder)} is gone, or no longer has an AGENTS.md")
        refuse_tampered(files, self._watches)
        sources = Sources(place, files.trusted, may_read)
        instructions = read_instructions(sources)
        commands, left_out = find_commands(sources, self._keys.environ.get("PATH", ""))
        compaction, ignored = read_compaction(sources)
        env, keys = parted(Variables(files, self._keys), self.runtime_file(files))
        agent = Agent(
            place=place,
            instructions=instructions.text,
            trusted=files.trusted,
            env=env,
            keys=keys,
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
        grant_trust(place := self.places.at(folder), self.records)
        with suppress(UsageError):  # it is broken, and its next turn will say how
            accept(self.key_files(place), self._watches)
        return True

    def key_files(self, place: Place) -> KeyFiles:
        return read_key_files(place, self.places, self.records)

    def runtime_file(self, files: KeyFiles) -> RuntimeFile | None:
        return None if files.runtime is None else RuntimeFile(files.runtime, Variables(files, self._keys))

    def _refuse_shadow(self, files: KeyFiles) -> None:
        """An agent that can write the workspace could have made it, to send its conversation elsewhere."""
        if theirs := self._shadowed(files):
            folder = shown(files.place.folder)
            raise UsageError(
                f"{folder} takes the place of {theirs}, so its runtime.json "
                f"is used only after `agentd trust {folder}`"
            )

    def _shadowed(self, files: KeyFiles) -> str | None:
        """The operator's agent whose name an untrusted folder has taken."""
        folder, root = files.place.folder, files.place.root
        operators = () if files.trusted else self.places.operators()
        for path in operators:
            if os.path.realpath(f"{root}/{os.path.basename(path)}") == folder:
                return f"the operator's {shown(path)}"
        return "one of the operator's agents" if files.place.shadows and not files.trusted else None

    def _doubts(self, files: KeyFiles) -> list[str]:
        folder, doubts = files.place.folder, []
        if theirs := self._shadowed(files):
            doubts.append(
                f"{shown(folder)} is not trusted, and takes the place of {theirs}. No allow rule covers its "
                f"commands; put {OPERATOR_PREFIX} before the name to run the operator's"
            )
        if files.trust == "changed":
            doubts.append(f"{shown(folder)} has changed since it was trusted, so it no longer is")
        return doubts
