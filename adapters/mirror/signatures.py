"""Removing what only the provider that made it accepts."""

from collections.abc import Iterable, Iterator

from adapters.mirror.lines import Line
from ports.values import JsonObject

_DETAIL = "openai.reasoning_detail"


def stripped(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        parts = [bare for part in line.parts if (bare := _bare(part)) == part or _holds_something(bare)]
        if parts:
            yield line.with_parts(parts)


def _bare(part: JsonObject) -> JsonObject:
    bare = {field: value for field, value in part.items() if field != "thoughtSignature"}
    if isinstance(metadata := bare.get("partMetadata"), dict) and _DETAIL in metadata:
        bare["partMetadata"] = {field: value for field, value in metadata.items() if field != _DETAIL}
        if not bare["partMetadata"]:
            del bare["partMetadata"]
    return bare


def _holds_something(part: JsonObject) -> bool:
    return any(
        value not in (None, "") for field, value in part.items() if field not in ("thought", "partMetadata")
    )
