"""A request as the server saw it, with readings that are the same in every dialect."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, TypeAlias

from ports.providers import Api
from ports.values import JsonObject

Kind: TypeAlias = Literal["system", "tool", "user", "result", "reply"]
Entry: TypeAlias = tuple[Kind, str]
Reader: TypeAlias = Callable[[JsonObject], Iterator[Entry]]

_BASE64_IMAGE = re.compile(rb"(?:iVBORw0KGg|[/_]9j[/_]|R0lGOD|UklGR)[\w+/=-]{1000,}")
_IMAGE_SIZE = 1000


@dataclass(frozen=True)
class Request:
    api: Api
    model: str
    path: str
    stream: bool
    client_port: int  # the same for requests that shared a connection
    headers: Mapping[str, str] = field(repr=False)  # names in any case
    raw: bytes = field(repr=False)
    body: JsonObject = field(repr=False)  # empty if `raw` is not a JSON object
    _read: Reader = field(repr=False)

    @property
    def system(self) -> str:
        return "\n".join(self._texts("system"))

    @property
    def tools(self) -> list[str]:
        return self._texts("tool")

    @property
    def user_texts(self) -> list[str]:
        return self._texts("user")

    @property
    def tool_results(self) -> list[str]:
        return self._texts("result")

    @property
    def steps(self) -> int:
        """The number of assistant turns in the history."""
        return sum(kind == "reply" for kind, _ in groupby(kind for kind, _ in self._entries))

    @property
    def newest_input(self) -> list[str]:
        """User texts and tool results since the last assistant turn."""
        texts: list[str] = []
        for kind, text in self._entries:
            if kind == "reply":
                texts.clear()
            elif kind in ("user", "result"):
                texts.append(text)
        return texts

    @cached_property
    def size(self) -> int:
        """Bytes that count as input. Providers charge far less for an image than for its base64."""
        without_images, images = _BASE64_IMAGE.subn(b"", self.raw)
        return len(without_images) + images * _IMAGE_SIZE

    @cached_property
    def _entries(self) -> list[Entry]:
        entries: list[Entry] = []
        # A request that was refused for its shape is read as far as it makes sense.
        with suppress(KeyError, TypeError, AttributeError):
            entries.extend(self._read(self.body))
        return entries

    def _texts(self, wanted: Kind) -> list[str]:
        return [text for kind, text in self._entries if kind == wanted]


def texts_of(content: Any) -> list[str]:
    """The text in content that is a string, a list of blocks, or absent."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or () if isinstance(block.get("text"), str)]
