"""The media port, which makes images and PDFs fit for a model, and the `[vision]` table."""

from collections.abc import Sequence
from typing import Protocol

from ports.messages import Image, Text
from ports.tables import Table

DEFAULT_IMAGE_SIDE = 1568  # pixels; providers shrink what is larger


class VisionSettings(Table):
    model: str | None = None  # describes images for a model that cannot see them


class Media(Protocol):
    def kind_of(self, opening: bytes) -> str | None:
        """The media type that a file's first bytes show, if `prepare` takes it."""

    async def prepare(self, data: bytes, name: str, longest_side: int) -> Sequence[Text | Image]:
        """What a model is given for that file. Raises UsageError."""
