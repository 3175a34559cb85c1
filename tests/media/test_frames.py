import os
import time

import pytest
from pydantic import ValidationError

from adapters.media.converter import ChildMedia
from adapters.media.frames import frame_tools
from ports.media import VisionSettings
from tests.media.samples import opened, plain
from tests.tools.conftest import Bench


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path.resolve() / "workspace")
    [tool] = frame_tools(ChildMedia(), VisionSettings(watch=str(bench.root / "camera")))
    bench.tools["latest_frame"] = tool
    return bench


def frame(bench, name, data, age):
    os.utime(bench.put(f"camera/{name}", data), (time.time() - age,) * 2)


def test_the_tool_needs_an_absolute_directory():
    assert frame_tools(ChildMedia(), VisionSettings()) == []
    with pytest.raises(ValidationError, match="absolute"):
        VisionSettings(watch="camera")


async def test_the_newest_whole_frame_comes_with_its_age(bench):
    frame(bench, "z.png", plain("red"), 20_000)
    frame(bench, "good.PNG", plain("blue"), 3.5 * 3600)
    frame(bench, "half.jpg", plain(kind="JPEG")[:-30], 5)
    for name in (".hidden.png", "next.png.tmp", "denied.png"):
        frame(bench, name, plain("red"), 0)
    frame(bench, "empty.png", b"", 0)
    os.mkfifo(bench.root / "camera/pipe.png")
    (bench.root / "camera/link.png").symlink_to(bench.put("elsewhere.png", plain("red")))
    bench.may_read = lambda path: "denied" not in path
    output = await bench.call("latest_frame")
    assert output.text == (
        "good.PNG: 40x20 pixels, written 3 hours ago. "
        "Newer, but skipped: half.jpg is a damaged or incomplete image."
    )
    assert opened(*output.images).getpixel((0, 0)) == (0, 0, 255)


async def test_having_no_frame_is_explained(bench):
    assert "No such file" in await bench.error("latest_frame")
    bench.put("camera/notes.txt", "x")
    assert "no image yet" in await bench.error("latest_frame")
    bench.put("camera/a.png", "x")
    assert "a.png is not an image" in await bench.error("latest_frame")


async def test_a_link_in_the_workspace_cannot_move_the_watch_outside(bench, tmp_path):
    (tmp_path / "private.png").write_bytes(plain())
    bench.root.mkdir()
    (bench.root / "camera").symlink_to(tmp_path)
    assert "leads out of the workspace" in await bench.error("latest_frame")
