"""The media port. Files are untrusted and decoders are native code, so each file gets a child process."""

import base64
import re
import sys
from collections.abc import Sequence
from typing import TypeVar

import anyio
import msgspec

from adapters.common.process import Launch, run_process
from adapters.media.jobs import SECONDS, Document, Job, Picture, Refused, Still
from ports.errors import UsageError
from ports.media import MAX_MEDIA_BYTES, PDF, PDF_ROOM, Pages, Span
from ports.messages import Image, Text
from ports.values import well_formed

AnswerT = TypeVar("AnswerT", Still, Document)

MAX_CHILDREN = 2
_MAX_ANSWER_BYTES = 32 << 20
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a.{0,1000}\x00", re.DOTALL),  # the NUL rules out text
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    PDF: re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-\d\.\d"),
}


class ChildMedia:
    def __init__(self, seconds: float = SECONDS) -> None:
        self._seconds = seconds
        self._slots = anyio.Semaphore(MAX_CHILDREN)

    def kind_of(self, opening: bytes) -> str | None:
        return next((kind for kind, magic in _SIGNATURES.items() if magic.match(opening)), None)

    async def prepare(
        self, data: bytes, name: str, longest_side: int, room: int = PDF_ROOM
    ) -> Sequence[Text | Image]:
        name = well_formed(name)
        if (kind := self.kind_of(data)) is None:
            raise UsageError(f"{name} is not a JPEG, PNG, GIF, WebP or PDF file")
        if kind != PDF:
            still = await self._decode(data, name, Job(kind, longest_side, Span()), Still)
            return Text(_caption(name, still)), _image(still.picture)
        pages = await self.pages(data, name, longest_side, Span(room=room))
        heading = f"{name}: a PDF of {pages.total} page{'s' * (pages.total != 1)}"
        if pages.last < pages.total:
            heading += f". It is too long, so all after page {pages.last} was left out."
        return Text(heading), *pages.parts

    async def pages(self, data: bytes, name: str, longest_side: int, span: Span) -> Pages:
        document = await self._decode(data, well_formed(name), Job(PDF, longest_side, span), Document)
        parts: list[Text | Image] = []
        for page in document.pages:
            parts += (Text(page.text), _image(page.picture)) if page.picture else (Text(page.text),)
        return Pages(tuple(parts), span.first + len(document.pages) - 1, document.total)

    async def _decode(self, data: bytes, name: str, job: Job, expected: type[AnswerT]) -> AnswerT:
        if len(data) > MAX_MEDIA_BYTES:
            raise UsageError(f"{name} is larger than {MAX_MEDIA_BYTES // 10**6} MB")
        output = bytearray()

        def collect(chunk: bytes) -> None:
            output.extend(chunk[: _MAX_ANSWER_BYTES - len(output)])

        argv = (sys.executable, "-P", "-m", "adapters.media.child", msgspec.json.encode(job).decode())
        try:
            async with self._slots:
                ended = await run_process(Launch(argv, env={}, stdin=data), self._seconds, collect)
        except OSError as error:
            raise UsageError(f"{name} cannot be decoded, as the decoder did not start: {error}") from None
        if ended.timed_out:
            raise UsageError(f"{name} took more than {self._seconds:g} s to decode")
        try:
            answer = msgspec.msgpack.decode(output, type=Still | Document | Refused)
        except (msgspec.DecodeError, UnicodeError):
            answer = None
        if isinstance(answer, expected):
            return answer
        crashed = f"is damaged or too complex: its decoder ended with code {ended.code}"
        raise UsageError(f"{name} {answer.reason if isinstance(answer, Refused) else crashed}")


def _caption(name: str, still: Still) -> str:
    caption = "{}: {}x{} pixels".format(name, *still.original_size)
    if still.picture.size != still.original_size:
        caption += ", shown at {}x{}".format(*still.picture.size)
    return caption + ", the first frame of an animation" * still.animated


def _image(picture: Picture) -> Image:
    return Image(picture.media_type, base64.b64encode(picture.data).decode())
