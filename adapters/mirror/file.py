"""The mirror port, on an agent's session.jsonl."""

import os
from collections.abc import Sequence

import anyio.to_thread

from adapters.common.paths import shown
from adapters.mirror.importing import imported
from adapters.mirror.lines import Faults, joined, read_lines
from adapters.mirror.lock import LockHeld, locked
from adapters.mirror.merging import edited, extended
from adapters.mirror.rendering import rendered
from adapters.mirror.signatures import stripped
from adapters.mirror.storage import FILE_NAME, Snapshot, digest_of, replace_file, set_aside, snapshot
from ports.agent_place import Place
from ports.agents import Agent
from ports.errors import UsageError
from ports.messages import Message
from ports.mirror import Synced
from ports.scene import Scene
from ports.values import JsonObject

_MOST_WARNINGS = 10


class FileMirror:
    def __init__(self, patience: float = 10) -> None:
        """`patience` is the longest wait for the lock, in seconds."""
        self._patience = patience

    async def sync(
        self,
        scene: Scene,
        history: Sequence[Message],
        digest: str,
        unmirrored: int | None,
        *,
        strip: bool = False,
        only_grew: bool = False,
    ) -> Synced:
        agent = scene.agent
        assert agent is not None, "only an agent's session has a file"
        try:
            async with locked(agent.place.state, self._patience):
                return await anyio.to_thread.run_sync(
                    _sync, agent, history, digest, unmirrored, strip, only_grew
                )
        except (UsageError, OSError) as error:
            warning = f"{_name(agent.place)} was not synced: {_cause(error)}"
            return Synced(None, warnings=(warning,), is_locked=isinstance(error, LockHeld))

    async def read(self, place: Place, trusted: bool) -> tuple[list[JsonObject], list[str]]:
        try:
            return await anyio.to_thread.run_sync(_read, place, trusted)
        except OSError as error:
            raise UsageError(f"cannot read {_name(place)}: {_cause(error)}") from None


def _sync(
    agent: Agent, history: Sequence[Message], digest: str, new: int | None, strip: bool, only_grew: bool
) -> Synced:
    place = agent.place
    file = source = snapshot(place, place.state, trusted=agent.trusted)
    unseeded = file.status is None and place.state != place.folder
    if unseeded and not digest:
        source = snapshot(place, place.folder, trusted=agent.trusted)
    is_edited = source.digest != digest
    if not is_edited and not strip:
        if new is None:
            return Synced(digest)
        if only_grew and file.data.endswith(b"}\n"):
            added = joined(line for entry in rendered(history[len(history) - new :]) for line in entry.lines)
            return Synced(_write(file, file.data + added))
        data = joined(line for entry in rendered(history) for line in entry.lines)
        if data.startswith(file.data):  # then too, the file need not be parsed
            return Synced(_write(file, data))

    faults = Faults()
    found = list(imported(read_lines(source.data, faults), faults))
    merged = (edited if is_edited else extended)(found, history, new or 0)
    warnings = _warnings(source.path, faults) if is_edited else []
    lines = list(stripped(merged.lines)) if strip else merged.lines
    # Even an emptied history needs a file there, or the folder's would seed it again.
    if new is None and lines == merged.lines and not (unseeded and is_edited):
        return Synced(file.digest, merged.taken_in, tuple(warnings))
    if faults.rejected:
        saved = set_aside(file.path, faults.rejected)
        warnings.append(f"what was skipped in {shown(source.path)} is now in {shown(saved)}")
    data = joined(lines)
    digest = _write(file, data, even_if_empty=unseeded)
    return Synced(digest, merged.taken_in, tuple(warnings))


def _write(file: Snapshot, data: bytes, *, even_if_empty: bool = False) -> str:
    if data == file.data and not even_if_empty:
        return file.digest
    replace_file(file, data)
    return digest_of(data)


def _read(place: Place, trusted: bool) -> tuple[list[JsonObject], list[str]]:
    file = snapshot(place, place.state, trusted=trusted)
    if file.status is None:
        file = snapshot(place, place.folder, trusted=trusted)
    faults = Faults()
    contents = [line.content for line in read_lines(file.data, faults)]
    return contents, _warnings(file.path, faults)


def _warnings(path: str, faults: Faults) -> list[str]:
    notes = sorted(set(faults.notes))
    warnings = [f"{shown(path)}, line {number}: {note}" for number, note in notes[:_MOST_WARNINGS]]
    if len(notes) > _MOST_WARNINGS:
        warnings.append(f"{shown(path)} has {len(notes) - _MOST_WARNINGS:,} more faults")
    return warnings


def _name(place: Place) -> str:
    return shown(os.path.join(place.state, FILE_NAME))


def _cause(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    return f"{error.strerror} ({shown(error.filename)})" if error.filename else str(error.strerror)
