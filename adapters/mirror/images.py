"""Checks on an imported image. One that a provider refuses would fail every later request."""

import base64
import hashlib
import io

from ports.messages import Image

_MEDIA_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
_MOST_BASE64 = 5 * 2**20
_MOST_SIDE = 8000
_MOST_REMEMBERED = 4096

_verdicts: dict[bytes, str | None] = {}  # a file is read again at each rewrite, and decoding is slow


class BadImage(Exception):
    pass


def checked_image(encoded: object) -> Image:
    """With the media type that its bytes show, whatever the file says."""
    try:
        bare = "".join(encoded.split()).rstrip("=") if isinstance(encoded, str) else ""
        data = base64.b64decode(
            bare.replace("-", "+").replace("_", "/") + "=" * (-len(bare) % 4), validate=True
        )
    except ValueError:
        raise BadImage("its data is not base64") from None
    if len(bare) > _MOST_BASE64:
        raise BadImage("it is over 5 MiB as base64")
    key = hashlib.sha256(data).digest()
    if (media_type := _verdicts.get(key, "")) == "":
        if len(_verdicts) >= _MOST_REMEMBERED:
            _verdicts.clear()
        media_type = _verdicts[key] = _media_type(data)
    if not media_type:
        raise BadImage(f"it is not a whole, still JPEG, PNG, GIF or WebP of up to {_MOST_SIDE} pixels a side")
    return Image(media_type, base64.b64encode(data).decode())


def _media_type(data: bytes) -> str | None:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data), formats=tuple(_MEDIA_TYPES)) as image:
            kind = "JPEG" if image.format == "MPO" else image.format or ""
            if max(image.size) > _MOST_SIDE or (kind == "GIF" and getattr(image, "is_animated", False)):
                return None
            image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size
            image.load()
            return _MEDIA_TYPES.get(kind)
    except Exception:  # the decoders raise all kinds
        return None
