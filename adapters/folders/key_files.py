"""The files that decide where keys go, and the trust that is bound to them."""

import hashlib
import os
from dataclasses import dataclass

from adapters.common.agent_files import reachable_file
from adapters.common.paths import shown
from adapters.common.text_files import decode_text, read_bytes
from adapters.common.trust_records import TrustRecords, explained
from adapters.common.walk import broken_link
from adapters.folders.dotenv import parse_dotenv
from adapters.folders.places import Places
from ports.agent_place import Place
from ports.agents import AgentTrust
from ports.errors import UsageError

_MOST_BYTES = 2 << 20
# Trust lets these lead anywhere, so it lapses if one of them leads somewhere new.
_LINKED = (
    *("AGENTS.md", "AW_AGENTS.md", "COMPACT.md", "MEMORY.md"),
    *("session.jsonl", "session.lock", "scratchpad", "skills", "tools"),
)


@dataclass(frozen=True, slots=True, repr=False)
class KeyFiles:
    """One reading, so that the bytes that are used are the bytes whose trust was checked."""

    place: Place
    trust: AgentTrust
    runtime: str | None  # the text of runtime.json
    variables: dict[str, str]
    warnings: tuple[str, ...]
    top: str  # holds its siblings
    shared: dict[str, str]  # the variables of the .env there
    own_names: frozenset[str]  # those that its own .env sets
    sources: dict[str, str]  # the real path that was read for each file; empty if there was none

    @property
    def trusted(self) -> bool:
        return self.trust in ("operator", "trusted")

    @property
    def runtime_path(self) -> str:
        return shown(f"{self.place.folder}/runtime.json")


@dataclass(frozen=True, slots=True, repr=False)
class _File:
    path: str
    real: str
    content: bytes | None


def read_key_files(place: Place, places: Places, records: TrustRecords) -> KeyFiles:
    operator_top, record = places.operator_top(place.folder), records.read(place.folder)
    files = _read(place, operator_top, trusted=bool(operator_top or record))
    trust: AgentTrust = "operator" if operator_top else "trusted" if record else "untrusted"
    if trust == "trusted" and record != _attestation(place, files):
        trust, files = "changed", _read(place, None, trusted=False)
    if trust in ("untrusted", "changed"):
        for file in files:
            if file.content is not None and places.is_operators(file.real, place):
                raise UsageError(f"{shown(file.path)} leads to the operator's own {shown(file.real)}")

    runtime, *dotenvs = files
    if runtime.content is None and os.path.lexists(runtime.path):
        raise UsageError(f"{shown(runtime.path)} leads to {shown(runtime.real)}, which does not exist")
    shared: dict[str, str] = {}
    own: dict[str, str] = {}
    warnings: list[str] = []
    for file in dotenvs:
        found, skipped = parse_dotenv(decode_text(file.content or b"", file.path), file.path)
        (own if os.path.dirname(file.path) == place.folder else shared).update(found)
        warnings += [*skipped, *filter(None, [broken_link(file.path)])]
    text = None if runtime.content is None else decode_text(runtime.content, runtime.path)
    top = operator_top or place.root or place.folder
    sources = {file.path: "" if file.content is None else file.real for file in files}
    return KeyFiles(place, trust, text, shared | own, tuple(warnings), top, shared, frozenset(own), sources)


def grant_trust(place: Place, records: TrustRecords) -> None:
    with explained(f"cannot trust {shown(place.folder)}"):
        records.write(place.folder, _attestation(place, _read(place, None, trusted=True)))


def _read(place: Place, operator_top: str | None, *, trusted: bool) -> list[_File]:
    """runtime.json, then the .env files from the weakest to the strongest."""
    folders = dict.fromkeys((operator_top or place.root or place.folder, place.folder))
    dotenvs = [f"{folder}/.env" for folder in folders]
    # A directory of that name is a Python environment.
    paths = [f"{place.folder}/runtime.json", *filter(lambda path: not os.path.isdir(path), dotenvs)]
    return [_file(place, path, trusted) for path in paths]


def _file(place: Place, path: str, trusted: bool) -> _File:
    if not os.path.lexists(path):
        return _File(path, path, None)
    real = reachable_file(place, path, trusted=trusted)
    try:
        return _File(path, real, read_bytes(real, _MOST_BYTES))
    except FileNotFoundError:
        return _File(path, real, None)


def _attestation(place: Place, files: list[_File]) -> bytes:
    targets = [os.path.realpath(f"{place.folder}/{name}") for name in _LINKED]
    covered = ascii([targets, [(file.path, file.real, file.content) for file in files]])
    return f"{hashlib.sha256(covered.encode()).hexdigest()} {place.folder}\n".encode()
