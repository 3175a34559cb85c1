"""A new repository, and the files that agentd writes beside it. This blocks."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from adapters.common.agent_files import ALLOWED_AGENTS_FILES, MARKERS
from adapters.common.paths import shown
from adapters.common.repository import repository_root
from adapters.common.text_files import read_regular
from ports.errors import UsageError
from ports.values import new_id

MANIFEST = "MANIFEST.md"
ROOT_FILES = (".gitignore", *MARKERS, MANIFEST)
_AGENT_FILES = (".gitignore", "*.md", "runtime.json", "session.jsonl", *ALLOWED_AGENTS_FILES)
_AGENT_FOLDERS = ("scratchpad/", "skills", "tools")
_HEADING = "# Only these are versioned. agentd's commits mask keys, but a `git add` of yours does not.\n/*\n"
# What `agentd agent new` ignores, for the sake of a repository that nothing masks.
_STARTER = {".env", ".env.*", "runtime.json", "session.jsonl", "session.lock", "scratchpad/"}


def found_repository(folder: str, *, is_root: bool) -> None:
    """An empty .git is the sandbox's stand-in. It is filled, since replacing it would lift its mount."""
    entry = Path(folder, ".git")
    if entry.is_symlink() or entry.is_file() or (entry.is_dir() and any(entry.iterdir())):
        raise UsageError(f"{shown(str(entry))} is not a repository that agentd can use; move it away")
    if not (is_root and repository_root(Path(folder))):  # or the project around it would ignore its files
        _ignore(folder, is_root=is_root)
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
        (entry / name).mkdir(parents=True)
    shutil.copymode(entry / "objects", entry)
    (entry / "config").write_text("[core]\n\trepositoryformatversion = 0\n\tbare = false\n")
    _replace(entry / "HEAD", "ref: refs/heads/main\n")  # last, as this makes it a repository


def write_manifest(root: str, heads: Mapping[str, str | None]) -> None:
    cells = ((shown(name).replace("|", "\\|"), head or "-") for name, head in heads.items())
    lines = (
        "# Workspace manifest",
        "",
        f"Generated: {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "",
        "| Agent ID | Commit SHA |",
        "|---|---|",
        *(f"| {name} | {head} |" for name, head in cells),
    )
    _replace(Path(root, MANIFEST), "\n".join(lines) + "\n")


def _ignore(folder: str, *, is_root: bool) -> None:
    """A .gitignore that a person wrote stays as it is."""
    path = Path(folder, ".gitignore")
    lines = (read_regular(path, 4096) or b"").decode(errors="replace").splitlines()
    patterns = {line for line in lines if line and not line.startswith("#")}
    if not os.path.lexists(path) or patterns == ({".env"} if is_root else _STARTER):
        kept = ROOT_FILES if is_root else (*_AGENT_FILES, *_AGENT_FOLDERS)
        _replace(path, _HEADING + "".join(f"!/{name}\n" for name in kept) + ".env\n.env.*\n")


def _replace(path: Path, text: str) -> None:
    """A symlink of that name is replaced, and not followed."""
    draft = path.with_name(new_id(f".{path.name}"))
    try:
        with open(draft, "x", encoding="utf-8") as file:
            file.write(text)
        draft.replace(path)
    finally:
        with suppress(FileNotFoundError):
            draft.unlink()
