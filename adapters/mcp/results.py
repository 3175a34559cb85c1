"""From a server's result to what a model is given."""

import base64

import msgspec

from adapters.mcp.variables import Secrets
from ports.errors import UsageError
from ports.media import Media, text_and_images
from ports.messages import Image, Text
from ports.tools import ToolContext, ToolOutput
from ports.values import JsonObject

_MOST_FILES = 8  # images and documents in one result


async def output_of(result: JsonObject, media: Media, secrets: Secrets, context: ToolContext) -> ToolOutput:
    parts: list[Text | Image] = []
    files = 0
    for block in result.get("content", ()):
        resource = block.get("resource", block)
        if block["type"] == "resource":
            parts.append(Text(f"[Resource {resource['uri']}]"))
        if block["type"] == "resource_link":
            about = " ".join(filter(None, (block["uri"], block.get("name"), block.get("description"))))
            parts.append(Text(f"[Link to the resource {about}]"))
        elif "text" in resource:
            parts.append(Text(resource["text"]))
        elif (files := files + 1) <= _MOST_FILES:
            parts += await _file(resource, media, context)
    if files > _MOST_FILES:
        parts.append(Text(f"[{files - _MOST_FILES} more files are left out]"))
    if (structured := result.get("structuredContent")) is not None and not _is_among(structured, parts):
        parts.append(Text(msgspec.json.encode(structured).decode()))
    text, images = text_and_images(parts)
    return ToolOutput(secrets.hide(text) or ("" if images else "(no output)"), result["isError"], images)


async def _file(resource: JsonObject, media: Media, context: ToolContext) -> list[Text | Image]:
    kind = resource.get("mimeType", "unknown type")
    try:
        data = base64.b64decode(resource.get("data") or resource.get("blob", ""))
        if media.kind_of(data[:8192]):
            return list(await media.prepare(data, "the result", context.image_side, context.room))
        if "blob" in resource and b"\0" not in data:
            return [Text(data.decode())]
    except UnicodeDecodeError:
        pass
    except (ValueError, UsageError) as error:
        return [Text(f"[A file ({kind}) is left out: {error}]")]
    return [Text(f"[A file ({kind}, {len(data):,} bytes) is left out: it is not text, an image or a PDF]")]


def _is_among(structured: object, parts: list[Text | Image]) -> bool:
    """Servers send it as text too, for older clients: as JSON, or bare if it only wraps that text."""
    texts = [part.text for part in parts if isinstance(part, Text)]
    only = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else None
    for text in texts:
        try:
            if text == only or msgspec.json.decode(text) in (structured, only or structured):
                return True
        except (msgspec.DecodeError, RecursionError):
            continue
    return False
