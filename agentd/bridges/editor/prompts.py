"""From an editor's content blocks to a turn's prompt and attachments."""

import base64
from collections.abc import Sequence
from urllib.parse import unquote

from acp import RequestError, schema

from agentd.client._wire import Json


def prompt_params(blocks: Sequence[object]) -> Json:
    words: list[str] = []
    attachments: list[Json] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ImageContentBlock():
                attachments.append({"name": _name(block.uri or "image"), "data": block.data})
            case schema.ResourceContentBlock():
                words.append(_place(block.uri))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
                words.append(_place(file.uri))
                data = base64.b64encode(file.text.encode(errors="replace")).decode()
                attachments.append({"name": _place(file.uri), "media_type": "text/plain", "data": data})
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                attachments.append({"name": _name(blob.uri), "data": blob.blob})
            case _:
                raise RequestError(-32602, "agentd takes text, images, PDFs and links, but no audio")
    text = _joined(words)
    if attachments and not text.strip():
        text = "See the attachment."
    return {"prompt": text, "attachments": attachments}


def _joined(words: list[str]) -> str:
    """Editors cut a sentence into blocks around each mention, some with its spaces and some without."""
    text = ""
    for word in words:
        text += f" {word}" if text[-1:].strip() and word[:1].strip() else word
    return text


def _place(uri: str) -> str:
    return unquote(uri.removeprefix("file://")) if uri.startswith("file:///") else uri


def _name(uri: str) -> str:
    return unquote(uri.rpartition("/")[2])[:200] or "attachment"
