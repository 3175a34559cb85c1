"""What `read_file` gives for an image or a PDF."""

from ports.errors import UsageError
from ports.media import MAX_PAGE_IMAGES, PDF, Media, Span, text_and_images
from ports.tools import ToolContext, ToolError, ToolOutput

MAX_PAGES = 50
_FOOTER_BYTES = 100
_IMAGE_BYTES = 6000  # of text that takes about as many tokens as an image
_CUT = "\n[The rest of this page does not fit.]"


async def show(
    media: Media, data: bytes, name: str, first: int, count: int, room: int, context: ToolContext
) -> ToolOutput:
    try:
        if media.kind_of(data) != PDF:
            text, images = text_and_images(await media.prepare(data, name, context.image_side))
            return ToolOutput(text, images=images)
        most_images = max(1, min(room // _IMAGE_BYTES, MAX_PAGE_IMAGES))
        room -= _FOOTER_BYTES
        span = Span(first, min(count, MAX_PAGES), room, most_images, resumable=True)
        pages = await media.pages(data, name, context.image_side, span)
    except UsageError as error:
        raise ToolError(f"{error}.") from None
    text, images = text_and_images(pages.parts)
    if len(text.encode()) > room:
        text = await _shortened(text.encode(), room, context)
    if pages.last < pages.total:
        text += f"\n[Pages {first}-{pages.last} of {pages.total}. Continue with offset={pages.last + 1}.]"
    return ToolOutput(text, images=images, bounded=True)


async def _shortened(page: bytes, room: int, context: ToolContext) -> str:
    """No offset leads into the middle of a page, so only the scratchpad can keep its rest in reach."""
    if context.scratchpad:
        return (await context.scratchpad.fit("read_file", page, room)).text
    return page[: max(0, room - len(_CUT))].decode(errors="ignore") + _CUT
