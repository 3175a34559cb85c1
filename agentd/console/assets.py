"""The page's files, read once, so that no request can name a path."""

import hashlib
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Asset(NamedTuple):
    content: bytes
    media_type: str
    etag: str


def load_assets() -> dict[str, Asset]:
    """By the path of their URL. Blocks."""
    assets = {}
    for file in _FOLDER.rglob("*"):
        if media_type := _TYPES.get(file.suffix):
            content = file.read_bytes()
            etag = f'"{hashlib.sha256(content).hexdigest()[:20]}"'
            assets[f"/{file.relative_to(_FOLDER)}"] = Asset(content, media_type, etag)
    assets["/"] = assets.pop("/index.html")
    return assets
