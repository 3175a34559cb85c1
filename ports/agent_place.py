"""Where an agent's folder is."""

import hashlib

from ports.values import Value


class Place(Value, frozen=True, omit_defaults=True):
    """Where an agent is. Journalled with each of its turns, so it holds no file's content."""

    name: str
    folder: str  # absolute, with no symlink in it
    root: str | None  # the workspace that holds it; None for one of the operator's
    state: str  # holds its MEMORY.md, session.jsonl and scratchpad/: the folder, unless that is read-only
    shadows: bool = False  # it is untrusted, and was found by the name of one of the operator's

    @property
    def standing_session(self) -> str:
        return f"agent_{self.name[:100]}_{hashlib.sha256(self.folder.encode()).hexdigest()[:8]}"
