import errno
import random
import re

import anyio
import pytest

from adapters.scratchpad.draft import Draft
from tests.scratchpad.support import Desk, handle_in, macro


async def test_small_output_touches_neither_a_thread_nor_the_disk(desk, monkeypatch):
    monkeypatch.delattr(anyio.to_thread, "run_sync")
    captured = await desk.pad.fit("bash", b"x" * 1000, 1000)
    assert (captured.text, captured.entry, desk.folder.exists()) == ("x" * 1000, None, False)
    assert await desk.pad.expand("plain", 99) == "plain"


async def test_the_hint_says_where_to_read_on(desk):
    text = (await desk.pad.fit("bash", b"".join(b"%d\n" % n for n in range(1, 5001)), 600)).text
    assert '" size="23893" lines="5000" />' in text
    skip = int(re.search(r"skip_lines=(\d+)", text)[1])
    assert f"\n{skip}\n<SCRATCHPAD_DATA" in text
    assert (
        await desk.text("get_scratchpad", id=handle_in(text), skip_lines=skip, num_lines=1) == f"{skip + 1}\n"
    )


async def test_any_bytes_in_any_chunks_are_kept_exactly_and_the_text_fits(desk):
    rng = random.Random(5)
    pieces = [b"word ", b"\n", "€".encode(), "😀".encode(), b"\xff", b"\0", b"\r\n"]
    for _ in range(150):
        chosen = rng.sample(pieces, rng.randint(1, 4))
        data = b"".join(rng.choices(chosen, k=rng.choice([3, 100, 400, 3000])))
        room, step = rng.choice([40, 170, 200, 500, 4000]), rng.randint(1, 700)
        sink = desk.pad.capture("bash", room)
        for start in range(0, len(data), step):
            await sink.write(data[start : start + step])
        captured = await sink.close()
        assert len(captured.text.encode()) <= room
        assert b"\xff" in chosen or "\ufffd" not in captured.text
        if captured.entry:
            assert await desk.content(captured.entry.id) == data
        else:
            assert captured.text == data.decode(errors="replace")


@pytest.mark.parametrize("size", [196_544, 196_545, 262_080, 262_081, 900_000])
async def test_every_byte_is_kept_or_counted_around_the_cap(tmp_path, size):
    desk, data = Desk(tmp_path, max_mb=1), random.Random(size).randbytes(size).hex().encode()[:size]
    kept = await desk.content((await desk.pad.fit("bash", data, 500)).entry.id)
    assert len(kept) <= 262_144
    head, *rest = re.split(rb"\n\[(\d+) bytes cut here\]\n", kept)
    assert head + (data[len(head) : len(head) + int(rest[0])] + rest[1] if rest else b"") == data


async def test_binary_output_is_an_entry_however_small_and_is_shown_escaped(desk):
    text = (await desk.pad.fit("bash", b"./a\0./b\0", 4000)).text
    assert text.startswith("./a\\x00./b\\x00\n")
    assert text.endswith('size="8" lines="0" mime="application/octet-stream" />')
    noise = (await desk.pad.fit("bash", b"\0" + random.Random(1).randbytes(50_000), 30_000)).text
    assert len(noise) < 400


async def test_a_macro_in_output_is_only_text(desk):
    data = macro(await desk.add("secret")).encode() * 100
    assert await desk.content((await desk.pad.fit("bash", data, 500)).entry.id) == data


@pytest.mark.parametrize("step", ["write", "publish"])
async def test_a_full_disk_loses_only_the_middle_and_says_so(desk, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Draft, step, full)
    captured = await desk.pad.fit("bash", b"first\n" + b"x\n" * 400_000 + b"last", 1000)
    assert re.fullmatch(r"first\n.*No space left on device.*bytes not shown\.\].*last", captured.text, re.S)
    assert (captured.entry, desk.files()) == (None, [])


async def test_closing_under_a_cancel_keeps_nothing(desk):
    sink = desk.pad.capture("bash", 100)
    await sink.write(b"x" * 900_000)
    with anyio.CancelScope() as scope:
        scope.cancel()
        await sink.close()
    assert (scope.cancelled_caught, desk.files()) == (True, [])
