"""What the tools that change a file have in common: each can show its change as a diff."""

import difflib
import hashlib
import io
from abc import abstractmethod

import anyio

from adapters.common.arguments import ArgumentsT
from adapters.common.paths import display
from adapters.common.tool import CoreTool, plain_errors
from adapters.tools.opening import open_regular
from adapters.tools.text import text_encoding
from ports.sandbox import Workspace
from ports.tools import Action, Preview
from ports.values import JsonObject

MAX_FILE_BYTES = 10_000_000
_MOST_COMPARED_LINES = 2000  # difflib's time grows faster than the square of this
_LONGEST_DIFF = 500_000
_CONTEXT = 3


class ChangingTool(CoreTool[ArgumentsT]):
    async def preview(
        self, arguments: JsonObject, action: Action, workspace: Workspace, drafts: dict[str, bytes]
    ) -> Preview:
        parsed, path = self._signature.parse(arguments), action.writes[0]
        name = display(path, workspace.root)

        def compare() -> Preview:
            before, basis = (drafts[path], _digest(drafts[path])) if path in drafts else _read(path)
            drafts[path] = after = self.changed(parsed, before, name)
            return Preview(_diff(before, after, name), basis)

        with plain_errors(name):
            return await anyio.to_thread.run_sync(compare)

    @abstractmethod
    def changed(self, arguments: ArgumentsT, content: bytes | None, name: str) -> bytes:
        """The file after the call. `content` is None if it does not exist. Called in a worker thread."""


def _read(path: str) -> tuple[bytes | None, str]:
    """The file, or enough of it to tell that it is too large, and the digest of all of it."""
    try:
        with open_regular(path) as file:
            content = file.read(MAX_FILE_BYTES + 1)
            digest = hashlib.sha256(content)
            while chunk := file.read(1 << 20):
                anyio.from_thread.check_cancelled()
                digest.update(chunk)
            return content, digest.hexdigest()
    except FileNotFoundError:
        return None, "absent"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _diff(before: bytes | None, after: bytes, name: str) -> str | None:
    """None where it could not be both whole and readable. A person is then shown the arguments."""
    old, new = _lines(before or b""), _lines(after)
    if old is None or new is None:
        return None
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[~n] != new[~n]), shortest - head)
    head, tail = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if min(len(old), len(new)) > 2 * _CONTEXT and max(len(old), len(new)) > _MOST_COMPARED_LINES:
        return None
    lines = ["--- /dev/null\n" if before is None else f"--- a/{name}\n", f"+++ b/{name}\n"]
    for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        first, last = group[0], group[-1]
        lines.append(
            f"@@ -{_span(head + first[1], head + last[2])} +{_span(head + first[3], head + last[4])} @@\n"
        )
        for tag, old_start, old_end, new_start, new_end in group:
            lines += _marked(" " if tag == "equal" else "-", old[old_start:old_end])
            lines += _marked("+", [] if tag == "equal" else new[new_start:new_end])
    diff = "".join(lines)
    return diff if len(diff) <= _LONGEST_DIFF else None


def _lines(content: bytes) -> list[str] | None:
    encoding = text_encoding(content) if len(content) <= MAX_FILE_BYTES else None
    if encoding is None:
        return None
    return io.StringIO(content.decode(encoding, "backslashreplace"), newline="\n").readlines()


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: list[str]) -> list[str]:
    return [
        mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines
    ]
