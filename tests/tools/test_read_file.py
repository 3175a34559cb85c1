import os

import anyio
import pytest


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (b"a\nb\n", "1\ta\n2\tb"),
        (b"a\n\nb", "1\ta\n2\t\n3\tb"),
        (b"\xef\xbb\xbfa\r\nb\r\n", "1\ta\n2\tb"),
        ("\ufeffé\r\nb".encode("utf-16-le"), "1\té\n2\tb"),
        ("\ufeffé\nb".encode("utf-16-be"), "1\té\n2\tb"),
        ("a\u2028b\x0cc\rd\x85".encode(), "1\ta\u2028b\x0cc\rd\x85"),
        (b"caf\xe9\n", "1\tcaf\ufffd"),
        (b"GIF89a is a format\n", "1\tGIF89a is a format"),
        (b"", "[The file is empty.]"),
    ],
)
async def test_a_whole_file_is_just_its_numbered_lines(bench, content, shown):
    bench.put("a", content)
    assert await bench.text("read_file", path="a") == shown


@pytest.mark.parametrize("ending", ["", "\n"])
async def test_a_page_says_where_it_is_and_how_to_go_on(bench, ending):
    bench.put("a", "a\nb\nc\nd\ne" + ending)
    page = await bench.text("read_file", path="a", offset=2, limit=2)
    assert page == "2\tb\n3\tc\n[Lines 2-3 of 5. Continue with offset=4.]"
    assert await bench.text("read_file", path="a", offset=4, limit=2) == "4\td\n5\te"
    assert "the file has 5 lines" in await bench.error("read_file", path="a", offset=6)


async def test_lines_are_capped_whatever_the_limit(bench):
    bench.put("a", "x\n" * 2500)
    lines = await bench.lines("read_file", path="a", limit=9999)
    assert lines[-2:] == ["2000\tx", "[Lines 1-2000 of 2500. Continue with offset=2001.]"]


async def test_bytes_are_capped_and_the_next_page_skips_nothing(bench):
    bench.put("a", ("é" * 1000 + "\n") * 40)
    first = await bench.lines("read_file", path="a")
    assert first.pop() == "[Lines 1-29 of 40. Continue with offset=30.]"
    rest = await bench.lines("read_file", path="a", offset=30)
    assert first + rest == [f"{number}\t{'é' * 1000}" for number in range(1, 41)]


@pytest.mark.parametrize("length", [2002, (1 << 18) - 1, 1 << 18, 3_000_000])
async def test_a_long_line_is_cut_and_counted(bench, length):
    bench.put("a", "x" * length + "\r\nnext")
    assert await bench.lines("read_file", path="a") == [
        f"1\t{'x' * 2000} [line cut: {length - 2000} more characters; bash can show them]",
        "2\tnext",
    ]


async def test_a_huge_file_is_read_only_as_far_as_needed_and_a_cancel_ends_the_read(bench):
    os.truncate(bench.put("a", "line\n" * 3000), 1 << 40)
    page = await bench.text("read_file", path="a", limit=1)
    assert page == f"1\tline\n[Lines 1-1 of a file of {1 << 40} bytes. Continue with offset=2.]"
    with anyio.move_on_after(0.05) as scope:
        await bench.call("read_file", path="a", offset=5000)
    assert scope.cancelled_caught
    (bench.root / "a").unlink()


async def test_what_is_not_a_text_file_is_named(bench):
    bench.put("binary", b"\x7fELF\0\0")
    os.mkfifo(bench.root / "fifo")
    assert "binary file of 6 bytes" in await bench.error("read_file", path="binary")
    assert "list_files" in await bench.error("read_file", path=".")
    assert "'binary' is not a directory" in await bench.error("read_file", path="binary/below")
    for path in ("fifo", "/dev/zero"):
        assert "not a regular file" in await bench.error("read_file", path=path)


async def test_a_near_name_is_suggested_only_if_it_may_be_read(bench):
    bench.put("docs/Notes.txt")
    assert "Did you mean docs/Notes.txt?" in await bench.error("read_file", path="doc/note.txt")
    assert await bench.error("read_file", path="zzz") == "zzz does not exist."
    bench.may_read = lambda path: not path.endswith("Notes.txt")
    assert await bench.error("read_file", path="docs/note.txt") == "docs/note.txt does not exist."


async def test_pages_fit_a_small_room_and_skip_no_line(bench):
    bench.put("a", "é" * 1500 + "\n" + "line\n" * 300)
    bench.context["room"] = 1000
    rows = []
    while len(rows) < 301:
        page = await bench.text("read_file", path="a", offset=len(rows) + 1)
        assert len(page.encode()) <= 1000
        rows += [row for row in page.split("\n") if not row.startswith("[Lines")]
    assert "é [line cut: 1100 more characters" in rows[0]
    assert rows[1:] == [f"{number}\tline" for number in range(2, 302)]
