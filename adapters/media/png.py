"""Viewers skip a PNG's optional chunk if it is damaged, and Pillow does not."""

import zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_FRAME = 12  # bytes of a chunk's length, type and checksum


def without_damaged_metadata(data: bytes) -> bytes:
    kept, start = bytearray(_SIGNATURE), len(_SIGNATURE)
    while start < len(data):
        chunk = data[start : start + _FRAME + int.from_bytes(data[start : start + 4])]
        is_optional = chunk[4:5].islower()
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
        start += max(len(chunk), _FRAME)
    return bytes(kept)
