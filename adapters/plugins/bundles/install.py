"""Adding, updating, trusting and removing a bundle. This blocks, and raises UsageError."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from adapters.common.paths import is_within
from adapters.common.trust_records import explained
from adapters.plugins.bundles import git
from adapters.plugins.bundles.contents import read_contents
from adapters.plugins.bundles.files import copy_tree, digest_of
from adapters.plugins.bundles.manifest import FILE, NAME
from adapters.plugins.bundles.skills import lay_out
from adapters.plugins.bundles.store import RECORD, WAITING, Installed, Origin, Record, Store
from ports.errors import UsageError
from ports.files import sync_folder, write_durably
from ports.values import well_formed

_PARTS = (FILE, "skills", "commands", "hooks/hooks.json", ".mcp.json")
_MOST_NOTES = 50


def add(store: Store, origin: Origin) -> Installed:
    if not git.is_url(origin.source):
        if not os.path.isdir(origin.source):
            raise UsageError(f"{origin.source!r} is neither a directory nor a git URL")
        if origin.ref:
            raise UsageError("--ref needs a git URL; for a local repository, write file:///its/path")
        origin = Origin(os.path.realpath(origin.source), None, origin.path)
    if any(well_formed(text) != text for text in (origin.source, origin.ref or "", origin.path or "")):
        raise UsageError("the source has a name that is not UTF-8, which agentd needs")
    with _alone(store) as stage:
        name, record = _stage(origin, stage)
        if name in store.names():
            raise UsageError(f"a bundle named {name!r} is installed already; update it, or remove it first")
        store.revoke(name)  # of one that was deleted by hand
        _write(stage / "bundle", record)
        os.rename(stage / "bundle", store.folder / name)
        sync_folder(store.folder)
        return store.get(name)


def update(store: Store, name: str) -> bool:
    """Whether its content changed. A trusted copy stays in force, so that no guard lapses unseen."""
    store.require(name)
    with _alone(store) as stage:
        old = store.get(name)
        new_name, record = _stage(old.record.origin, stage)
        if new_name != name:
            raise UsageError(f"the bundle is named {new_name!r} now; remove {name!r}, and add it again")
        copy = stage / "bundle" / record.copy
        digest, waiting = digest_of(copy / "files"), store.waiting(name)
        if same := next((one for one in (old, waiting) if one and _has_digest(one, digest)), None):
            record = msgspec.structs.replace(record, copy=same.record.copy)
        else:
            os.rename(copy, old.folder / record.copy)
        _write(old.folder, record, WAITING)
        if same is old or store.trusted_digest(name) in (None, digest):
            _promote(store, name)
        _sweep(old.folder, {store.get(name).record.copy, record.copy})
        return same is not (waiting or old)


def trust(store: Store, name: str, check: Callable[[Installed], None]) -> None:
    """The newest copy, if `check` does not raise."""
    store.require(name)
    with _alone(store):
        check(bundle := store.waiting(name) or store.get(name))
        store.trust(name, bundle.digest())
        _promote(store, name)


def revoke(store: Store, name: str) -> bool:
    store.require(name)
    with _alone(store):
        existed = store.revoke(name)
        with suppress(UsageError):  # a damaged update must not stand in the way
            _promote(store, name)
        return existed


def remove(store: Store, name: str) -> None:
    store.require(name)
    with _alone(store) as stage:
        store.revoke(name)
        os.rename(store.folder / name, stage / "removed")


@contextmanager
def _alone(store: Store) -> Iterator[Path]:
    """Gives an empty folder to work in."""
    stage = store.folder / ".stage"
    with explained(f"cannot change the bundles in {store.folder}"):
        store.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        store.folder.mkdir(mode=0o700, exist_ok=True)
        with open(store.folder / ".lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            shutil.rmtree(stage, ignore_errors=True)  # of a command that was killed
            stage.mkdir()
            try:
                yield stage
            finally:
                shutil.rmtree(stage, ignore_errors=True)


def _stage(origin: Origin, stage: Path) -> tuple[str, Record]:
    top, commit, left_out = Path(origin.source), None, list[str]()
    if git.is_url(origin.source):
        commit, left_out = git.clone(origin.source, origin.ref, top := stage / "clone")
    source = _bundle_in(top, origin)
    if is_within(str(stage), str(source)):
        raise UsageError(f"{source} holds AGENTD_HOME, so it cannot be copied there")
    (copy := stage / "bundle" / secrets.token_hex(4)).mkdir(parents=True)
    left_out += copy_tree(source, copy / "files")
    contents = read_contents(copy / "files")
    folder_name = os.path.basename(os.path.normpath(os.path.join(origin.source, origin.path or "")))
    name = contents.manifest.text("name") or folder_name.rpartition(":")[2].removesuffix(".git")
    if not NAME.fullmatch(name):
        raise UsageError(f"{FILE}: the name {name!r} must be up to 64 letters, digits, '-', '_' and '.'")
    skills, unused = lay_out(name, contents.manifest, copy / "skills")
    if len(notes := [*left_out, *unused]) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES} more files"]
    return name, Record(origin, commit, copy.name, contents.has_guards, tuple(skills), tuple(notes))


def _bundle_in(top: Path, origin: Origin) -> Path:
    source = Path(os.path.realpath(top / (origin.path or "")))
    if not (source.is_dir() and is_within(str(source), os.path.realpath(top))):
        raise UsageError(f"{origin.source} has no directory {origin.path or '.'}")
    if any((source / part).exists() for part in _PARTS):
        return source
    if (source / ".claude-plugin/marketplace.json").exists():
        raise UsageError(f"{origin.source} is a marketplace; name one of its plug-ins' folders with --path")
    raise UsageError(f"{origin.source} is not a bundle: it has none of {', '.join(_PARTS)}")


def _has_digest(bundle: Installed, digest: str) -> bool:
    with suppress(UsageError):
        return bundle.digest() == digest
    return False


def _promote(store: Store, name: str) -> None:
    if waiting := store.waiting(name):
        os.replace(waiting.folder / WAITING, waiting.folder / RECORD)
        sync_folder(waiting.folder)
        _sweep(waiting.folder, {waiting.record.copy})


def _sweep(folder: Path, copies: set[str]) -> None:
    for other in set(os.listdir(folder)) - {RECORD, WAITING, *copies}:
        shutil.rmtree(folder / other, ignore_errors=True)


def _write(folder: Path, record: Record, name: str = RECORD) -> None:
    write_durably(folder / name, msgspec.json.encode(record))
