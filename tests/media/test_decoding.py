"""What the child does, run here for speed on files that the tests make."""

import io
import random

import pytest
from PIL import Image, ImageCms, ImageOps

from adapters.media import pictures
from adapters.media.documents import read_document
from adapters.media.jobs import Unusable
from ports.media import Span
from tests.media.samples import CHART, SCAN, encrypted_pdf, is_near, pdf, plain, saved, words


def shown(data, kind, side=100):
    return Image.open(io.BytesIO(pictures.read_still(data, f"image/{kind.lower()}", side).picture.data))


def noise(side):
    return Image.frombytes("RGB", (side, side), random.Random(1).randbytes(side * side * 3))


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "options", "expected"),
    [
        ("RGBA", (255, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("RGBA", (0, 0, 0, 128), "WEBP", {}, (127, 127, 127)),
        ("LA", (0, 0), "PNG", {}, (255, 255, 255)),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("P", (0, 0, 255), "GIF", {}, (0, 0, 255)),
        ("P", (0, 0, 255), "GIF", {"transparency": 0}, (255, 255, 255)),
        ("P", (0, 0, 255), "PNG", {"transparency": 0}, (255, 255, 255)),
        ("1", 1, "PNG", {}, (255, 255, 255)),
        ("L", 90, "JPEG", {"progressive": True}, (90, 90, 90)),
        ("I;16", 0x4000, "PNG", {}, (64, 64, 64)),
        ("I;16", 7, "PNG", {"transparency": 7}, (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "JPEG", {}, (0, 255, 255)),
        ("RGB", (0, 200, 0), "JPEG", {"icc_profile": b"broken", "exif": b"Exif\0\0broken"}, (0, 200, 0)),
    ],
)
def test_every_mode_keeps_its_colour_on_white(mode, colour, kind, options, expected):
    image = shown(saved(Image.new(mode, (16, 16), colour), kind, **options), kind)
    assert is_near(image.getpixel((8, 8)), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_comes_out_upright_and_without_metadata(kind, orientation):
    image = Image.new("RGB", (64, 32), "white")
    image.paste("black", (0, 0, 32, 16))
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x013B: "private"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = saved(image, kind, exif=exif, icc_profile=profile, comment="private")
    expected, got = ImageOps.exif_transpose(Image.open(io.BytesIO(data))), shown(data, kind)
    assert got.size == expected.size
    for corner in [(x, y) for x in (2, got.width - 3) for y in (2, got.height - 3)]:
        assert is_near(got.getpixel(corner), expected.getpixel(corner))
    assert not {"exif", "icc_profile", "comment"} & set(got.info)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "expected"), [((30, 20), (30, 20)), ((500, 1000), (50, 100)), ((9000, 1), (100, 1))]
)
def test_an_image_is_shrunk_and_never_enlarged(kind, size, expected):
    assert shown(plain(size=size, kind=kind), kind).size == expected


def test_only_a_small_png_stays_lossless_and_no_image_is_too_many_bytes(monkeypatch):
    assert shown(plain(), "PNG").format == "PNG"
    photo = shown(saved(noise(400)), "PNG", 400)
    assert photo.quantization == Image.open(io.BytesIO(saved(photo, "JPEG", quality=85))).quantization
    monkeypatch.setattr(pictures, "MAX_BYTES", 20_000)
    assert len(pictures.read_still(saved(noise(400)), "image/png", 400).picture.data) <= 20_000


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_a_truncated_image_is_refused(kind):
    data = saved(noise(32), kind)
    for length in range(13, len(data) - 20, 37):
        with pytest.raises(Unusable, match="damaged"):
            shown(data[:length], kind)


def test_too_many_pixels_are_refused_before_they_are_decoded():
    data = bytearray(plain(kind="GIF"))
    data[6:10] = b"\xff" * 4
    with pytest.raises(Unusable, match="65535x65535 pixels"):
        shown(bytes(data), "GIF")


def test_only_pages_that_need_it_are_drawn():
    data = pdf(words("one", "two"), SCAN, CHART + " " + words("Sales"), "")
    pages = read_document(data, 200, Span()).pages
    assert [page.text for page in pages] == [
        "[Page 1]\none\ntwo",
        "[Page 2, shown as an image]",
        "[Page 3, also shown as an image]\nSales",
        "[Page 4 is blank]",
    ]
    assert [page.picture and max(page.picture.size) for page in pages] == [None, 200, 200, None]
    assert is_near(Image.open(io.BytesIO(pages[1].picture.data)).getpixel((50, 50)), (0, 0, 255))


def test_past_the_last_image_a_reader_stops_or_is_told():
    data = pdf(SCAN, SCAN, words("end"))
    assert len(read_document(data, 50, Span(images=1, resumable=True)).pages) == 1
    _, second, third = read_document(data, 50, Span(images=1)).pages
    assert (second.picture, third.text) == (None, "[Page 3]\nend")
    assert "left out" in second.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [(encrypted_pdf(), "encrypted"), (b"%PDF-1.4\njunk", "damaged"), (pdf(), "damaged|no page")],
)
def test_an_unusable_pdf_is_explained(data, cause):
    with pytest.raises(Unusable, match=cause):
        read_document(data, 50, Span())
