"""The JSON with which a hook answers. It shares one stream with whatever else the hook prints."""

import json
import re
from typing import Any

from adapters.hooks.output import Output
from ports.values import Value, well_formed

_OPENING = re.compile(r'^[ \t]*(\{)\s*"(?:veto|context)"', re.MULTILINE)
_FORM = 'an answer is a JSON object that starts a line, with only the strings "veto" and "context"'
_ECHO_BYTES = 64
_DECODER = json.JSONDecoder(strict=False)  # a shell often leaves a raw newline in a string


class Answer(Value, frozen=True):
    veto: str | None = None
    context: str | None = None


class Unreadable(Exception):
    """The output may have been meant as an answer, and is not one."""


def read_answer(output: Output, payload: bytes) -> Answer:
    text, position = output.text, 0
    said: dict[str, list[str | None]] = {}
    while opening := _OPENING.search(text, position):
        found, position = _decode(text, opening.start(1))
        if found is None:
            raise Unreadable(f"its JSON is invalid or too long; {_FORM}")
        for key, value in found.items():
            if key not in Answer.__struct_fields__ or not isinstance(value, str | None):
                raise Unreadable(f"{key[:60]!r} does not fit; {_FORM}")
            said.setdefault(key, []).append(value)
    answer = Answer(**{key: _joined(values) for key, values in said.items()})
    if answer.veto is None and output.vetoes > len(said.get("veto", ())):
        raise Unreadable(f"it has a veto that cannot be read; {_FORM}")
    echoed = text.encode().startswith(payload[:_ECHO_BYTES])  # as by tee
    if not said and not echoed and _is_one_object(text):
        raise Unreadable(f"it is JSON, but no answer; {_FORM}. Send other JSON to /dev/null")
    return answer


def _joined(values: list[str | None]) -> str | None:
    texts = [value for value in values if value is not None]
    return well_formed("\n".join(texts)) if texts else None


def _is_one_object(text: str) -> bool:
    """Such as a misspelt answer, or one in another program's format."""
    if not text.startswith("{"):
        return False
    found, end = _decode(text, 0)
    return found is None or (bool(found) and end == len(text))


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None, start
