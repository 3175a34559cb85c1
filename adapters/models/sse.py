"""Server-sent events, framed on bytes so that no Unicode separator can end a line."""

from ports.model import ModelError

MAX_EVENT_BYTES = 16 * 2**20
MAX_STREAM_BYTES = 128 * 2**20
MAX_STRAY_BYTES = 64 * 2**10

_BOM = b"\xef\xbb\xbf"


class Framer:
    def __init__(self) -> None:
        self.failure: bytes | None = None  # the data of an error event, after which nothing is framed
        self.stray = bytearray()  # lines that are no part of an event: a web page, or a bare JSON error
        self._line = bytearray()
        self._data: list[bytes] = []
        self._after_cr = False
        self._in_error = False
        self._event_bytes = 0
        self._stream_bytes = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        self._stream_bytes += len(chunk)
        if self._stream_bytes > MAX_STREAM_BYTES:
            raise ModelError("unavailable", f"the reply grew past {MAX_STREAM_BYTES >> 20} MiB")
        if self._event_bytes + len(self._line) > MAX_EVENT_BYTES:
            raise ModelError("unavailable", f"one event of the reply grew past {MAX_EVENT_BYTES >> 20} MiB")
        events: list[bytes] = []
        data = self._data
        for line in self._lines(chunk):
            if line.startswith(b"data:"):
                data.append(line[5:])
                self._event_bytes += len(line)
            elif not line:
                if data:
                    if self._in_error:
                        self.failure = b"\n".join(data)
                        break
                    events.append(b"\n".join(data))
                    data.clear()
                self._in_error = False
                self._event_bytes = 0
            elif line.startswith(b"event:"):
                self._in_error = line[6:].strip() == b"error"
            else:
                self._other(line)
        return events

    def close(self) -> list[bytes]:
        """The last event, if the server left out the blank line after it."""
        return self.feed(b"\n\n\n")

    def _lines(self, chunk: bytes) -> list[bytes]:
        if self._after_cr and chunk:
            self._after_cr = False
            chunk = chunk.removeprefix(b"\n")
        if not chunk:
            return []
        lines = chunk.splitlines()
        self._after_cr = chunk[-1] == 13
        unfinished = b"" if self._after_cr or chunk[-1] == 10 else lines.pop()
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += unfinished
        return lines

    def _other(self, line: bytes) -> None:
        line = line.removeprefix(_BOM)
        if line.startswith((b"data:", b"error:")):  # llama.cpp has an `error` field of its own
            self._in_error |= line.startswith(b"error:")
            self._data.append(line.partition(b":")[2])
            self._event_bytes += len(line)
        elif not line.startswith((b":", b"event:", b"id:", b"retry:")):
            self.stray += (line + b"\n")[: MAX_STRAY_BYTES - len(self.stray)]
