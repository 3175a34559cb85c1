"""The parts of a turn in the file, as parts of a message. What no model could be sent becomes a note."""

import re
from collections.abc import Iterator

import msgspec

from adapters.mirror.entries import MADE_UP_ID, without_our_tag
from adapters.mirror.images import BadImage, checked_image
from adapters.mirror.lines import Faults, Line
from ports.messages import Image, Reasoning, ReplyPart, Text, ToolCall, ToolResult
from ports.values import JsonObject, new_id

_OTHER_DATA = (
    *("inlineData", "fileData", "functionCall", "functionResponse", "executableCode", "codeExecutionResult"),
    *("inline_data", "file_data", "function_call", "function_response", "text"),
)
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,100}", re.ASCII)


def user_parts(line: Line, faults: Faults) -> Iterator[Text | Image]:
    for part in line.parts:
        if isinstance(text := part.get("text"), str) and text.strip():
            yield Text(without_our_tag(text), quoted=True)
        if isinstance(blob := part.get("inlineData"), dict):
            yield _inline(blob, line.number, faults)
        elif note := _left_out(part, line.number, faults):
            yield note


def reply_parts(line: Line, faults: Faults) -> Iterator[ReplyPart]:
    """Without signatures: the file does not say which endpoint made them, or under what prompt."""
    for part in line.parts:
        if isinstance(text := part.get("text"), str) and text.strip():
            yield Reasoning(text) if part.get("thought") else Text(text)
        if isinstance(call := part.get("functionCall"), dict):
            arguments = call.get("args")
            yield ToolCall(
                new_id(MADE_UP_ID),
                field_of(call, "name"),
                arguments if isinstance(arguments, dict) else {},
                wire_id=field_of(call, "id"),
            )
        elif note := _left_out(part, line.number, faults):
            yield note


def result_of(call: ToolCall, answer: JsonObject, number: int, faults: Faults) -> ToolResult:
    response = answer.get("response")
    failed = isinstance(response, dict) and (response.keys() == {"error"} or bool(response.get("error")))
    if isinstance(response, dict) and response.keys() in ({"output"}, {"error"}):
        [response] = response.values()
    text = response if isinstance(response, str) else msgspec.json.encode(response).decode()
    attached = answer["parts"] if isinstance(answer.get("parts"), list) else []
    blobs = [part.get("inlineData") for part in attached if isinstance(part, dict)]
    shown = [_inline(blob, number, faults) for blob in blobs if isinstance(blob, dict)]
    notes = [part.text for part in shown if isinstance(part, Text)]
    images = tuple(part for part in shown if isinstance(part, Image))
    return ToolResult(call.id, call.name, "\n".join((text, *notes)), failed, images)


def field_of(source: JsonObject, name: str) -> str:
    return "" if source.get(name) is None else str(source[name])


def _inline(blob: JsonObject, number: int, faults: Faults) -> Text | Image:
    try:
        return checked_image(blob.get("data"))
    except BadImage as problem:
        declared = field_of(blob, "mimeType").partition(";")[0]
        if declared.lower().startswith("image/"):
            return _note(f"an image was left out: {problem}", number, faults)
        kind = declared if _MEDIA_TYPE.fullmatch(declared) else "untyped"
        return _note(f"{kind} data was left out: it is not an image", number, faults)


def _left_out(part: JsonObject, number: int, faults: Faults) -> Text | None:
    for kind in _OTHER_DATA:
        if part.get(kind) and not (kind == "text" and isinstance(part[kind], str)):
            return _note(f"a part was left out: this {kind} cannot be sent to a model", number, faults)
    return None


def _note(text: str, number: int, faults: Faults) -> Text:
    faults.add(number, text)
    return Text(f"({text})", quoted=True)
