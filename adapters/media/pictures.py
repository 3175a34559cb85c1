"""Images, with Pillow. Only the child imports this."""

import io
import struct
from contextlib import suppress

from PIL import ExifTags, Image

from adapters.media.jobs import Picture, Still, Unusable
from adapters.media.png import without_damaged_metadata

MAX_PIXELS = 120_000_000
MAX_SIDE = 8000  # providers refuse more
MAX_BYTES = 3_750_000  # 5 MB in base64, likewise
_LOSSLESS_BYTES = 300_000
_QUALITY = 85
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError, struct.error)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = None  # checked here, once a JPEG has been told to decode at a smaller scale


def read_still(data: bytes, media_type: str, longest_side: int) -> Still:
    kind = media_type.removeprefix("image/").upper()
    try:
        if kind == "PNG":
            data = without_damaged_metadata(data)
            Image.open(io.BytesIO(data), formats=[kind]).verify()  # decoding skips the checksums
        source = Image.open(io.BytesIO(data), formats=[kind])
        width, height = source.size
        source.draft(None, _within(source.size, longest_side * 2))
        if source.width * source.height > MAX_PIXELS:
            raise Unusable(f"is {width}x{height} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels")
        source.load()
        image = _flattened(source)
        image = _in_srgb(_shrunk(image, _within((width, height), longest_side)), source)
    except _DAMAGE:
        raise Unusable("is a damaged or incomplete image") from None
    if (orientation := _orientation(source)) in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
        width, height = (height, width) if orientation >= 5 else (width, height)
    return Still(encode(image, lossless=kind != "JPEG"), (width, height), _is_animated(source))


def encode(image: Image.Image, *, lossless: bool) -> Picture:
    """With `lossless`, a PNG if that is small: it keeps the text of a screenshot sharp."""
    image.info.clear()
    if lossless and len(data := _saved(image, "PNG")) <= _LOSSLESS_BYTES:
        return Picture("image/png", data, image.size)
    while len(data := _saved(image, "JPEG", quality=_QUALITY)) > MAX_BYTES:
        image = _shrunk(image, _within(image.size, max(image.size) * 3 // 4))
    return Picture("image/jpeg", data, image.size)


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _within(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    scale = min(1, min(longest_side, MAX_SIDE) / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def _flattened(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip and not scale
        wide, clear = image.convert("I"), image.info.get("transparency")
        return wide.point([255 if value == clear else value >> 8 for value in range(1 << 16)], "L")
    if not image.has_transparency_data:
        return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(layer, mask=layer)
    return white


def _in_srgb(image: Image.Image, source: Image.Image) -> Image.Image:
    """The colour profile is dropped with the other metadata, so it is applied first."""
    if profile := source.info.get("icc_profile"):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")


def _orientation(source: Image.Image) -> int:
    with suppress(*_DAMAGE):  # broken metadata does not spoil the pixels
        return int(source.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _is_animated(source: Image.Image) -> bool:
    with suppress(*_DAMAGE):
        return source.format != "MPO" and getattr(source, "is_animated", False)  # MPO: a camera's JPEG
    return False
