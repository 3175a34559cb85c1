"""Images for the model. One that a provider refuses fails every later request, so each is checked first."""

import base64
import re
import struct
import zlib
from typing import BinaryIO

from ports.messages import Image
from ports.tools import ToolError, ToolOutput

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64
MAX_IMAGE_SIDE = 8000

_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a.{0,1000}\x00", re.DOTALL),  # the NUL rules out text
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def image_type(opening: bytes) -> str | None:
    return next((media_type for media_type, magic in _SIGNATURES.items() if magic.match(opening)), None)


def load_image(file: BinaryIO, media_type: str, name: str) -> ToolOutput:
    data = file.read(MAX_IMAGE_BYTES + 1)
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is an image of more than {MAX_IMAGE_BYTES} bytes. Read a smaller copy.")
    measure = {"image/png": _png, "image/jpeg": _jpeg, "image/gif": _gif, "image/webp": _webp}[media_type]
    try:
        width, height = measure(data)
        _expect(width > 0 and height > 0)
    except (ValueError, IndexError, struct.error, zlib.error):
        raise ToolError(f"{name} is a damaged or incomplete image, so it cannot be shown.") from None
    if max(width, height) > MAX_IMAGE_SIDE:
        raise ToolError(f"{name} is {width}x{height} pixels. Read a copy of at most {MAX_IMAGE_SIDE} a side.")
    image = Image(media_type, base64.b64encode(data).decode())
    return ToolOutput(f"{name}: {media_type}, {width}x{height} pixels", images=(image,))


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError


def _require_still(animated: bool) -> None:
    if animated:
        raise ToolError("The image is animated, which some models refuse. Extract a frame and read that.")


def _png(data: bytes) -> tuple[int, int]:
    _expect(data[12:16] == b"IHDR")
    width, height, depth = struct.unpack_from(">IIB", data, 16)
    pixels, unpacked = zlib.decompressobj(), 0
    position, kind = 8, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, position)
        end = position + 8 + length
        _expect((zlib.crc32(data[position + 4 : end]),) == struct.unpack_from(">I", data, end))
        if kind == b"IDAT":
            for start in range(position + 8, end, 1024):  # small steps, as each may grow a thousandfold
                unpacked += len(pixels.decompress(data[start : min(start + 1024, end)]))
                if max(width, height) > MAX_IMAGE_SIDE:
                    return width, height
                _expect(unpacked <= (width * 8 + 8) * height)
        position = end + 4
    channels = {2: 3, 4: 2, 6: 4}.get(data[25], 1)
    _expect(pixels.eof and unpacked >= height * (1 + width * depth * channels // 8))
    return width, height


def _jpeg(data: bytes) -> tuple[int, int]:
    width = height = 0
    position = 2
    while (marker := data[position + 1]) != 0xDA:  # up to the start of the scan
        _expect(data[position] == 0xFF)
        if marker == 0xFF:  # padding
            position += 1
            continue
        if marker in (0xC0, 0xC1, 0xC2):  # the kinds of frame that common decoders read
            height, width = struct.unpack_from(">HH", data, position + 5)
        position += 2 + struct.unpack_from(">H", data, position + 2)[0]
    _expect(data.find(b"\xff\xd9", position) >= 0)
    return width, height


def _gif(data: bytes) -> tuple[int, int]:
    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    width, height, flags = struct.unpack_from("<HHB", data, 6)
    position, frames = 13 + palette_bytes(flags), 0
    while (block := data[position]) != ord(";"):
        if block == ord(","):
            frames += 1
            position += 11 + palette_bytes(data[position + 9])
        else:
            _expect(block == ord("!"))
            position += 2
        while data[position]:
            position += 1 + data[position]
        position += 1
    _expect(frames > 0)
    _require_still(frames > 1)
    return width, height


def _webp(data: bytes) -> tuple[int, int]:
    end = 8 + struct.unpack_from("<I", data, 4)[0]
    _expect(end <= len(data))
    position = 12
    while True:
        kind, length = struct.unpack_from("<4sI", data, position)
        body = position + 8
        _expect(body + length <= end)
        _require_still(kind == b"ANIM")
        if kind == b"VP8 ":
            magic, width, height = struct.unpack_from("<3sHH", data, body + 3)
            _expect(magic == b"\x9d\x01\x2a")
            return width & 0x3FFF, height & 0x3FFF
        if kind == b"VP8L":
            magic, sides = struct.unpack_from("<cI", data, body)
            _expect(magic == b"/")
            return (sides & 0x3FFF) + 1, (sides >> 14 & 0x3FFF) + 1
        position = body + length + length % 2
