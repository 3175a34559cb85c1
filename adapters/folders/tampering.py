"""Refusing an agent whose definition a command may have changed. This blocks."""

import os
from collections.abc import Iterator

from adapters.common.agent_files import MARKERS
from adapters.common.agent_watches import Watches
from adapters.common.paths import is_within, shown
from adapters.common.trust_records import explained
from adapters.folders.key_files import KeyFiles
from ports.errors import UsageError


def refuse_tampered(files: KeyFiles, watches: Watches) -> None:
    folder = shown(files.place.folder)
    with explained(f"cannot check what commands have done to {folder}"):
        path = next(_suspects(files, watches), None)
    if path:
        raise UsageError(
            f"{shown(path)} changed while an agent's command could write it; "
            f"if you made that change, run `agentd trust {folder}`"
        )


def accept(files: KeyFiles, watches: Watches) -> None:
    with explained(f"cannot record {shown(files.place.folder)} as it is"):
        watches.accept(files.place.folder, [*files.sources, *_markers(files)])


def _suspects(files: KeyFiles, watches: Watches) -> Iterator[str]:
    folder = files.place.folder
    # Without a runtime.json, no .env can say where keys and the conversation go.
    steering = [path for path, real in files.sources.items() if real and files.runtime is not None]
    for snapshot in watches.pending():
        # By what was read, since a command can plant a file and take it away again.
        yield from (path for path, real in files.sources.items() if snapshot.sources.get(path, real) != real)
        yield from filter(steering.__contains__, snapshot.rewritten())
        for path in snapshot.changes():
            if (
                is_within(path, folder)
                or is_within(folder, os.path.realpath(path))
                or path in _markers(files)
            ):
                yield path
    yield from filter(watches.was_rewritten, steering)


def _markers(files: KeyFiles) -> list[str]:
    return [f"{files.top}/{marker}" for marker in MARKERS]
