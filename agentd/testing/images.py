"""Checks on inline images."""

import base64

MEDIA_TYPES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8\xff",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


def decoded(data: str) -> bytes | None:
    """The bytes of base64 in either alphabet, padded or not. None if it is not base64."""
    bare = data.rstrip("=").replace("-", "+").replace("_", "/")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        return None


def apparent_type(image: bytes) -> str | None:
    return next((name for name, magic in MEDIA_TYPES.items() if image.startswith(magic)), None)


def is_image_url(url: str) -> bool:
    if url.startswith(("http://", "https://")):
        return True
    header, _, data = url.partition(";base64,")
    return header.startswith("data:image/") and bool(decoded(data))
