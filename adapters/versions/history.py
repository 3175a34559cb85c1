"""Reading commits, whoever made them. This blocks."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from adapters.common.paths import shown
from adapters.versions.plumbing import Git
from adapters.versions.transcript import TRAILER
from ports.errors import NotFound, StorageError, UsageError
from ports.values import JsonObject, is_deeper_than, well_formed
from ports.versions import Commit

_MOST_LINES, _MOST_PARTS, _LONGEST_TEXT = 10, 10, 1000
_MOST_CANDIDATES = 100


def resolve(git: Git, revision: str) -> str:
    _adopt_all(git)
    if re.fullmatch(r"\w[\w./~^+-]*", revision):
        with suppress(StorageError):
            found = git.run("rev-parse", "--verify", "-q", f"{revision}^{{commit}}").decode().strip()
            if re.fullmatch("[0-9a-f]{40}", found):
                return found
    known = git.run("rev-list", "--all").decode().split() if len(revision) >= 4 else []
    matches = [one for one in known if one.startswith(revision.lower()) or one.endswith(revision.lower())]
    if len(matches) > 1:
        raise UsageError(f"{revision!r} fits {len(matches)} commits; give more of the hash")
    if not matches:
        raise NotFound(f"there is no commit {revision!r} in {shown(str(git.layout.top))}")
    return matches[0]


def newest_traced(git: Git, trace_id: str) -> Commit | None:
    _adopt_all(git)
    search = ("--all", "--date-order", f"-{_MOST_CANDIDATES}", "--fixed-strings", f'--grep="{trace_id}"')
    commits = (read_commit(git, one) for one in git.run("rev-list", *search).decode().split())
    return next((commit for commit in commits if commit.trace_id == trace_id), None)


def read_commit(git: Git, commit_id: str, *, with_lines: bool = False) -> Commit:
    head, _, message = git.run("cat-file", "commit", commit_id).decode(errors="replace").partition("\n\n")
    parent = found[1] if (found := re.search("(?m)^parent ([0-9a-f]{40})$", head)) else None
    seconds = int(found[1]) if (found := re.search(r"(?m)^committer .* (\d{1,11}) \S+$", head)) else 0
    lines = message.split("\n")
    chain = _object(next((line.removeprefix(TRAILER) for line in lines if line.startswith(TRAILER)), ""))
    metadata = inner if isinstance(inner := chain.get("metadata"), dict) else {}
    return Commit(
        commit_id,
        parent,
        datetime.fromtimestamp(seconds, UTC),
        lines[0][:200],
        _word(chain.get("caller_id")),
        _word(metadata.get("workspace_revision")),
        _word(chain.get("trace_id")),
        _word(metadata.get("turn_id")),
        _added(git, commit_id, parent) if with_lines else (),
    )


def _adopt_all(git: Git) -> None:
    git.adopt(git.refs.listing())
    if head := git.refs.head():
        (git.scratch / "HEAD").write_text(f"{head}\n")


def _added(git: Git, commit_id: str, parent: str | None) -> tuple[JsonObject, ...]:
    lines, before = _session(git, commit_id), _session(git, parent) if parent else []
    known = set(before)
    new = lines[len(before) :] if lines[: len(before)] == before else [x for x in lines if x not in known]
    turns = (_object(line.decode(errors="replace")) for line in new[-_MOST_LINES:])
    return tuple(_abridged(turn) for turn in turns if isinstance(turn.get("parts"), list))


def _session(git: Git, commit_id: str) -> list[bytes]:
    try:
        return git.run("cat-file", "blob", f"{commit_id}:session.jsonl").splitlines()
    except StorageError:  # it has none
        return []


def _abridged(turn: JsonObject) -> JsonObject:
    """As `{role, parts: [{kind, text}]}`, in a bounded size."""
    parts = [_part(part) for part in turn["parts"][:_MOST_PARTS] if isinstance(part, dict)]
    room = _LONGEST_TEXT * 2 // max(2, len(parts))
    shortened = [{"kind": kind, "text": well_formed(text[:room])} for kind, text in parts]
    return {"role": "model" if turn.get("role") == "model" else "user", "parts": shortened}


def _part(part: JsonObject) -> tuple[str, str]:
    for field, kind, content in (
        ("functionCall", "call", "args"),
        ("functionResponse", "result", "response"),
    ):
        if isinstance(made := part.get(field), dict):
            return kind, f"{made.get('name')} {json.dumps(made.get(content) or {}, ensure_ascii=False)}"
    if "inlineData" in part:
        return "media", "(an image)"
    return "thought" if part.get("thought") else "text", str(part.get("text") or "")


def _object(text: str) -> JsonObject:
    try:
        found = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return {}
    return found if isinstance(found, dict) and not is_deeper_than(found, 100) else {}


def _word(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= 200 and value.isprintable() else None
