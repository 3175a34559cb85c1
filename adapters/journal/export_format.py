"""The lines of an export, and reading them back."""

from collections.abc import Iterator
from typing import IO, Annotated, TypeAlias

import msgspec

from ports.errors import UsageError
from ports.values import Value

VERSION = 1
LONGEST_LINE = 256 << 20
_BOM = b"\xef\xbb\xbf"

_Time = Annotated[float, msgspec.Meta(ge=0, le=2**37)]  # seconds since 1970, within what a date can hold


class Header(Value, frozen=True, tag_field="kind", tag="agentd.export"):
    version: int


class SessionStart(Value, frozen=True, tag_field="kind", tag="session"):
    session_id: str
    created_at: _Time
    title: str
    cwd: str


class EventLine(Value, frozen=True, tag_field="kind", tag="event", omit_defaults=True):
    seq: int
    at: _Time
    type: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    data: msgspec.Raw
    fingerprint: str | None = None  # with turn.accepted: it tells a replay from a conflict
    waiting: bool = False  # still in the inbox, so its seq and time are not settled


class SessionEnd(Value, frozen=True, tag_field="kind", tag="session.end"):
    events: int


class Footer(Value, frozen=True, tag_field="kind", tag="end"):
    sessions: int


Line: TypeAlias = Header | SessionStart | EventLine | SessionEnd | Footer


def encode(line: Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


class Reader:
    """Raises UsageError, about the line whose number is in `line`."""

    def __init__(self, source: IO[bytes]) -> None:
        self.line = 0
        self._source = source
        self._decoder: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)

    def sessions(self) -> Iterator[SessionStart]:
        """Read each one's `events` before the next. Exports may be joined end to end."""
        header = self._next(first=True)
        if header is None:
            raise UsageError("the file is empty")
        while header is not None:
            if not isinstance(header, Header):
                raise UsageError("an export must start here; make one with `agentd export`")
            if header.version != VERSION:
                raise UsageError(f"export version {header.version} is not {VERSION}; upgrade agentd")
            count = 0
            while isinstance(line := self._more(), SessionStart):
                count += 1
                yield line
            if line != Footer(count):
                raise UsageError(f"expected a session, or the end of an export of {count}; lines are missing")
            header = self._next()

    def events(self) -> Iterator[EventLine]:
        count = 0
        while isinstance(line := self._more(), EventLine):
            count += 1
            if line.seq != count:
                raise UsageError(f"expected event {count}, not {line.seq}; lines are missing or out of order")
            yield line
        if line != SessionEnd(count):
            raise UsageError(f"expected an event, or the end of a session of {count}; lines are missing")

    def _more(self) -> Line:
        line = self._next()
        if line is None:
            raise UsageError("the file is cut short; export it again")
        return line

    def _next(self, *, first: bool = False) -> Line | None:
        while raw := self._source.readline(LONGEST_LINE + 1):
            self.line += 1
            if len(raw) > LONGEST_LINE:
                raise UsageError(f"the line is over {LONGEST_LINE >> 20} MiB")
            if not (text := raw.removeprefix(_BOM).strip()):
                continue
            try:
                return self._decoder.decode(text)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                if first:
                    problem = "this is not an agentd export, which is UTF-8 with one JSON object a line"
                elif raw.endswith(b"\n") or isinstance(error, msgspec.ValidationError):
                    problem = "the line is damaged"
                else:
                    problem = "the file is cut short; export it again"
                raise UsageError(f"{problem} ({error})") from None
        return None
