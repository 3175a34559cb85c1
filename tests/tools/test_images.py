"""The samples in images/ are plain rectangles, saved with Pillow."""

import base64
from pathlib import Path

import pytest

from ports.messages import Image

SAMPLES = Path(__file__).with_name("images")
STILLS = [
    "still.png",
    "still.jpeg",
    "progressive.jpeg",
    "still.gif",
    "lossy.webp",
    "lossless.webp",
    "alpha.webp",
]


@pytest.mark.parametrize("name", STILLS)
async def test_an_image_is_known_by_its_content(bench, name):
    data = (SAMPLES / name).read_bytes()
    bench.put("picture.txt", data)
    output = await bench.call("read_file", path="picture.txt")
    assert output.images == (Image(f"image/{name.partition('.')[2]}", base64.b64encode(data).decode()),)
    assert "5x3 pixels" in output.text


@pytest.mark.parametrize("name", STILLS)
async def test_a_truncated_image_never_reaches_the_model(bench, name):
    data = (SAMPLES / name).read_bytes()
    for length in range(len(data) - 1, 12, -7):
        bench.put("picture", data[:length])
        assert "damaged" in await bench.error("read_file", path="picture")


async def test_a_flipped_bit_in_a_png_is_noticed(bench):
    data = bytearray((SAMPLES / "still.png").read_bytes())
    data[45] ^= 1
    bench.put("picture", bytes(data))
    assert "damaged" in await bench.error("read_file", path="picture")


@pytest.mark.parametrize(
    ("name", "padding", "message"),
    [
        ("animated.gif", 0, "animated"),
        ("animated.webp", 0, "animated"),
        ("wide.png", 0, "8001x1"),
        ("still.png", 3_750_000, "smaller copy"),
    ],
)
async def test_an_image_that_a_provider_would_refuse_is_an_error(bench, name, padding, message):
    bench.put("picture", (SAMPLES / name).read_bytes() + bytes(padding))
    assert message in await bench.error("read_file", path="picture")
