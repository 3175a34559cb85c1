"""Checks on an imported image. One that a provider refuses would fail every later request."""

import base64
import hashlib
import subprocess
import sys

from ports.messages import Image

_SECONDS = 30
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
    argv = (sys.executable, "-P", "-m", "adapters.mirror.image_child", str(_MOST_SIDE))
    try:
        done = subprocess.run(argv, input=data, capture_output=True, env={}, timeout=_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return None
    return done.stdout.decode() if done.returncode == 0 else None
