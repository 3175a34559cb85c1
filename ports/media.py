"""The media port, which makes images and PDFs fit for a model, and the `[vision]` table."""

import os
from collections.abc import Sequence
from typing import Protocol

from pydantic import PositiveFloat, PositiveInt, field_validator

from ports.messages import Image, Text
from ports.tables import Table
from ports.values import Value

DEFAULT_IMAGE_SIDE = 1568  # pixels; providers shrink what is larger
MAX_MEDIA_BYTES = 50_000_000  # of a file to be prepared
MAX_PAGE_IMAGES = 8
PDF_ROOM = 100_000
PDF = "application/pdf"


class VisionSettings(Table):
    model: str | None = None  # describes images for a model that cannot see them
    max_images: PositiveInt = 8  # described before one step
    timeout: PositiveFloat = 120  # seconds, for all of those together
    watch: str | None = None  # the directory whose newest image `latest_frame` gives

    @field_validator("watch")
    @classmethod
    def _absolute(cls, given: str | None) -> str | None:
        if given is None:
            return None
        path = os.path.expanduser(given)
        if not os.path.isabs(path) or "\0" in path:
            raise ValueError("should be an absolute path, or start with ~/")
        return os.path.normpath(path)


class Span(Value, frozen=True):
    """How much of a PDF to take."""

    first: int = 1
    count: int = 100
    room: int = PDF_ROOM  # bytes of text. The first page is given whole, even if it is longer
    images: int = MAX_PAGE_IMAGES
    # The reader can ask for more, so stop at a page whose image does not fit, and do not go on without it.
    resumable: bool = False


class Pages(Value, frozen=True):
    parts: tuple[Text | Image, ...]  # for each page a Text, and then perhaps its Image
    last: int
    total: int


class Media(Protocol):
    def kind_of(self, opening: bytes) -> str | None:
        """The media type that a file's first bytes show, if `prepare` takes it."""

    async def prepare(
        self, data: bytes, name: str, longest_side: int, room: int = PDF_ROOM
    ) -> Sequence[Text | Image]:
        """What a model is given for that file, with about `room` bytes of text at most. Raises UsageError."""

    async def pages(self, data: bytes, name: str, longest_side: int, span: Span) -> Pages:
        """Part of a PDF. Raises UsageError."""


def text_and_images(parts: Sequence[Text | Image]) -> tuple[str, tuple[Image, ...]]:
    """As a tool's result holds them."""
    text = "\n".join(part.text for part in parts if isinstance(part, Text))
    return text, tuple(part for part in parts if isinstance(part, Image))
