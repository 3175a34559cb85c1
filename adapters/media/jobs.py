"""What the daemon and its decoding child say to each other, as MessagePack."""

from typing import Literal

from ports.media import Span
from ports.values import Value

SECONDS = 30


class Job(Value, frozen=True):
    media_type: str
    longest_side: int
    span: Span


class Picture(Value, frozen=True):
    media_type: Literal["image/jpeg", "image/png"]
    data: bytes
    size: tuple[int, int]


class Still(Value, frozen=True, tag=True):
    picture: Picture
    original_size: tuple[int, int]
    animated: bool


class Page(Value, frozen=True):
    text: str  # with its heading
    picture: Picture | None = None


class Document(Value, frozen=True, tag=True):
    pages: tuple[Page, ...]
    total: int


class Refused(Value, frozen=True, tag=True):
    reason: str  # follows the file's name in a sentence


class Unusable(Exception):
    """In the child. Its message is the reason of a refusal."""
