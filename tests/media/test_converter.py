import subprocess
import sys

import anyio
import pytest
from PIL import Image

from adapters.media import converter
from adapters.media.converter import ChildMedia
from ports.errors import UsageError
from ports.media import MAX_MEDIA_BYTES
from ports.sandbox import Exit
from tests.media.samples import is_near, opened, pdf, plain, saved, words


@pytest.mark.parametrize("kind", ["GIF", "WEBP"])
async def test_an_animation_gives_its_first_frame(kind):
    first, second = (Image.new("RGB", (40, 20), colour) for colour in ("red", "blue"))
    data = saved(first, kind, save_all=True, append_images=[second])
    caption, image = await ChildMedia().prepare(data, "a", 10)
    assert caption.text == "a: 40x20 pixels, shown at 10x5, the first frame of an animation"
    assert is_near(opened(image).getpixel((1, 1)), (255, 0, 0))


async def test_a_long_pdf_says_what_was_left_out():
    heading, *pages = await ChildMedia().prepare(pdf(*[words("text")] * 101), "a.pdf", 100)
    assert heading.text == "a.pdf: a PDF of 101 pages. It is too long, so all after page 100 was left out."
    assert pages[-1].text == "[Page 100]\ntext"


async def test_each_refusal_names_the_file_and_the_cause():
    for media, data, cause in [
        (ChildMedia(), b"text", "a is not a JPEG"),
        (ChildMedia(), plain()[:40], "a is a damaged"),
        (ChildMedia(), plain() + bytes(MAX_MEDIA_BYTES), "a is larger than 50 MB"),
        (ChildMedia(seconds=0.001), plain(), "a took more than"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await media.prepare(data, "a", 100)


async def test_children_are_few_and_bare_and_a_crash_is_only_an_error(monkeypatch):
    running, seen = [], []

    async def crash(launch, timeout, on_output):
        running.append(launch)
        await anyio.wait_all_tasks_blocked()
        seen.append((len(running), launch.env))
        running.pop()
        on_output(b"\xc1")
        return Exit(139)

    async def attempt():
        with pytest.raises(UsageError, match="ended with code 139"):
            await media.prepare(plain(), "a", 100)

    monkeypatch.setattr(converter, "run_process", crash)
    media = ChildMedia()
    async with anyio.create_task_group() as tasks:
        for _ in range(4):
            tasks.start_soon(attempt)
    assert max(count for count, _ in seen) == converter.MAX_CHILDREN
    assert [env for _, env in seen] == [{}] * 4


def test_the_daemon_loads_no_decoder():
    program = (
        "import sys, anyio, adapters.media.vision, adapters.media.frames, adapters.web.fetch\n"
        "from adapters.media.converter import ChildMedia\n"
        "anyio.run(ChildMedia().prepare, sys.stdin.buffer.read(), 'a', 10)\n"
        "print({'PIL', 'pypdfium2', 'bs4', 'aiohttp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", program], input=plain()) == b"set()\n"
