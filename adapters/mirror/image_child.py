"""Prints the media type of the whole, still image on stdin. Decoders are native code, so they run apart."""

import io
import resource
import sys

import PIL.Image

_MEDIA_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
_MOST_MEMORY = 1 << 30


def main(most_side: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    with PIL.Image.open(io.BytesIO(sys.stdin.buffer.read()), formats=tuple(_MEDIA_TYPES)) as image:
        kind = "JPEG" if image.format == "MPO" else image.format or ""
        if max(image.size) <= most_side and not (kind == "GIF" and getattr(image, "is_animated", False)):
            image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size
            image.load()
            print(_MEDIA_TYPES[kind], end="")


if __name__ == "__main__":
    main(int(sys.argv[1]))
