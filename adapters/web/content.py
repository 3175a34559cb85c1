"""What a model is given for a response."""

import re
import sys
from contextlib import suppress

import anyio

from adapters.common.process import Launch, run_process
from adapters.web.charsets import text_of
from adapters.web.response import Response
from ports.errors import UsageError
from ports.media import PDF, Media, Span, text_and_images
from ports.tools import ToolContext, ToolError, ToolOutput

CONVERSION_SECONDS = 20
_MAX_CHILDREN = 2
_HEAP_BYTES = 1 << 30
_MAX_MARKDOWN_BYTES = 20_000_000
_MAX_ERROR_CHARACTERS = 2000
_PDF_SPAN = Span(count=1000, room=4_000_000)  # the loop moves what is long to the scratchpad
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_OPENING = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)


class Presenter:
    def __init__(self, media: Media) -> None:
        self._media = media
        self._slots = anyio.Semaphore(_MAX_CHILDREN)

    async def present(self, response: Response, context: ToolContext) -> ToolOutput:
        body, kind = response.body, response.media_type
        heading = (
            f"{response.url} (HTTP {response.status}, {kind if _MEDIA_TYPE.fullmatch(kind) else 'untyped'})"
        )
        if response.status >= 300:
            text = await self._text(response) or ""
            text = text[:_MAX_ERROR_CHARACTERS] + " [cut]" * (len(text) > _MAX_ERROR_CHARACTERS)
            return ToolOutput(f"{heading}\n\n{text}".rstrip(), is_error=True)
        if self._media.kind_of(body):
            return await self._shown(body, heading, context.image_side)
        if (content := await self._text(response)) is not None:
            return ToolOutput(f"{heading}\n\n{content or '[There is no text.]'}")
        if context.scratchpad is None:
            raise ToolError(f"{heading} is {len(body)} bytes of binary data, which cannot be shown.")
        kept = await context.scratchpad.fit("web_fetch", body, context.room)
        return ToolOutput(f"{heading}\n\n{kept.text}")

    async def _shown(self, body: bytes, heading: str, side: int) -> ToolOutput:
        try:
            if self._media.kind_of(body) != PDF:
                text, images = text_and_images(await self._media.prepare(body, "The image", side))
            else:
                pages = await self._media.pages(body, "The file", side, _PDF_SPAN)
                text, images = text_and_images(pages.parts)
                if pages.last < pages.total:
                    text += f"\n[Pages {pages.last + 1}-{pages.total} were left out.]"
        except UsageError as error:
            raise ToolError(f"{heading}\n\n{error}.") from None
        return ToolOutput(f"{heading}\n\n{text}", images=images)

    async def _text(self, response: Response) -> str | None:
        kind = response.media_type
        text = await anyio.to_thread.run_sync(text_of, response.body, kind, response.charset)
        if text and (kind in _HTML_TYPES or (not kind and _HTML_OPENING.match(text[:1000]))):
            return await self._markdown(text, str(response.url))
        return text

    async def _markdown(self, html: str, url: str) -> str:
        """In a child, since a thread could not be stopped, and would share the daemon's memory and lock."""
        output = bytearray()

        def collect(chunk: bytes) -> None:
            output.extend(chunk[: _MAX_MARKDOWN_BYTES - len(output)])

        argv = (sys.executable, "-P", "-m", "adapters.web.markdown_child")
        launch = Launch(argv, env={}, stdin=f"{url}\n{html}".encode(), max_heap_bytes=_HEAP_BYTES)
        with suppress(OSError):
            async with self._slots:
                ended = await run_process(launch, CONVERSION_SECONDS, collect)
            if ended.code == 0 and not ended.timed_out and len(output) < _MAX_MARKDOWN_BYTES:
                return output.decode(errors="replace")
        return f"[The page could not be made into Markdown. This is its source.]\n{html}"
