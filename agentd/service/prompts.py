"""From a request's text and attachments to the user's message."""

import base64
import json

from agentd.service.requests import Attachment, TurnRequest
from ports.errors import UsageError
from ports.media import DEFAULT_IMAGE_SIDE, PDF_ROOM, Media
from ports.messages import Image, Text, UserMessage
from ports.model import ModelInfo
from ports.text import decoded, wide_encoding

TEXT = "text/plain"
_MOST_ATTACHMENTS = 20


def text_message(text: str) -> UserMessage:
    if not text.strip():
        raise UsageError("the prompt is empty; say what the agent should do")
    return UserMessage((Text(text),))


async def user_message(
    request: TurnRequest, media: Media, model: ModelInfo | None, *, has_vision: bool
) -> UserMessage:
    if request.task not in ("answer", "add"):
        if request.prompt or request.attachments:
            raise UsageError(f"the task {request.task} takes no prompt and no attachment")
        return UserMessage(())
    if len(request.attachments) > _MOST_ATTACHMENTS:
        raise UsageError(f"a turn takes at most {_MOST_ATTACHMENTS} attachments")
    only_media = request.task == "add" and request.attachments and not request.prompt
    parts = [] if only_media else [*text_message(request.prompt).parts]
    side = (model and model.image_side) or DEFAULT_IMAGE_SIDE
    # The request stays in every later one, so its files may take only a share of the window.
    window = model.context_window if model else None
    room = min(PDF_ROOM, window // max(1, len(request.attachments))) if window else PDF_ROOM
    for attachment in request.attachments:
        data, kind = _decoded(attachment, media)
        if kind.startswith("image/") and model and not (model.sees_images or has_vision):
            raise UsageError(
                f"{model.choice.name} cannot see {attachment.name}; set vision.model to have it described, "
                "or turn images on (`images` in its [models] table, maxImageDimension in a runtime.json)"
            )
        if kind == TEXT:
            parts.append(_file_text(data, attachment.name))
            continue
        parts += map(_as_quoted, await media.prepare(data, attachment.name, side, room))
    return UserMessage(tuple(parts))


def _decoded(attachment: Attachment, media: Media) -> tuple[bytes, str]:
    try:
        data = base64.b64decode(attachment.data, validate=True)
    except ValueError:
        raise UsageError(f"the data of {attachment.name} is not base64") from None
    kind = TEXT if attachment.media_type == TEXT else media.kind_of(data[:2048]) or _text_kind(data)
    if kind is None:
        raise UsageError(f"cannot attach {attachment.name}: it is not text, PNG, JPEG, GIF, WebP or PDF")
    if attachment.media_type not in (None, kind):
        raise UsageError(f"{attachment.name} is {kind}, not {attachment.media_type}; correct its media_type")
    return data, kind


def _text_kind(data: bytes) -> str | None:
    return TEXT if b"\0" not in data or wide_encoding(data) else None


def _file_text(data: bytes, name: str) -> Text:
    text = decoded(data, "replace")
    return Text(
        f"<attachment name={json.dumps(name, ensure_ascii=False)}>\n{text}\n</attachment>", quoted=True
    )


def _as_quoted(part: Text | Image) -> Text | Image:
    return Text(part.text, quoted=True) if isinstance(part, Text) else part
