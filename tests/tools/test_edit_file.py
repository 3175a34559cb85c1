import random

import pytest

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "a\nc", b"a\r\nc\r\n"),
        (BOM + b"a\r\nb\r\n", "a\nb", "a\nc", BOM + b"a\r\nc\r\n"),
        (BOM + b"a\n", "a", "b", BOM + b"b\n"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\r\n", "a\n", "", b"b\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nx\nc", b"a\r\nb\nx\r\nc\r\n"),
        (b"\xff a \xe9\r", "a", "é", b"\xff \xc3\xa9 \xe9\r"),
        ("\ufeffa\r\nb".encode("utf-16-le"), "a\nb", "é\nb", "\ufeffé\r\nb".encode("utf-16-le")),
        ("\ufeffa\n".encode("utf-16-be"), "a", "b", "\ufeffb\n".encode("utf-16-be")),
        (b"a.*\n", ".*", "\\1$&", b"a\\1$&\n"),
        (b"all", "all", "", b""),
    ],
)
async def test_an_edit_keeps_the_files_own_style(bench, before, old, new, after):
    path = bench.put("file", before)
    await bench.text("edit_file", path="file", old_string=old, new_string=new)
    assert path.read_bytes() == after


@pytest.mark.parametrize("seed", range(4))
async def test_an_edit_changes_no_other_byte(bench, seed):
    chance = random.Random(seed)
    noise = [b"a", b" ", b"\t", b"\n", b"\r\n", b"\rx", b"\xff", b"\xc3", BOM, "é😀\u2028".encode()]

    def lines(words):
        return [chance.choice(words) for _ in range(chance.randint(1, 4))]

    for _ in range(40):
        ending = chance.choice(["\n", "\r\n"])
        old, new = lines(["old", "é", "", " "]), lines(["new", "é", "", " "])
        between = [
            b"".join(chance.choices(noise, k=chance.randint(0, 12))) for _ in range(chance.randint(2, 4))
        ]

        def file_with(middle, ending=ending, between=between):
            return f"<{ending.join(middle)}>{ending}".encode().join(between)

        if old != new:
            path = bench.put("file", file_with(old))
            old_string, new_string = (
                "<" + chance.choice(["\n", "\r\n"]).join(text) + ">" for text in (old, new)
            )
            await bench.text(
                "edit_file", path="file", old_string=old_string, new_string=new_string, replace_all=True
            )
            assert path.read_bytes() == file_with(new)


async def test_the_result_shows_the_change_in_its_surroundings(bench):
    bench.put("file", "".join(f"line {number}\n" for number in range(1, 10)))
    assert await bench.text("edit_file", path="file", old_string="line 5", new_string="five") == (
        "Edited file (1 replacement).\n3\tline 3\n4\tline 4\n5\tfive\n6\tline 6\n7\tline 7"
    )
    long = await bench.text("edit_file", path="file", old_string="five", new_string=("x" * 999 + "\n") * 99)
    assert len(long) < 5000
    assert "more lines" in long


SOURCE = "def add(a, b):\n\ttotal = a + b\n\treturn total\n\naaa = 1\nprint(total)\n"


@pytest.mark.parametrize(
    ("old", "message"),
    [
        ("total", "matches 3 times in file (lines 2, 3, 6)"),
        ("aa", "matches 2 times"),
        (
            "    total = a + b\n    return total",
            "differs. The file has:\n2\t\ttotal = a + b\n3\t\treturn total",
        ),
        ("add(a,b)", "Only whitespace"),
        ("2\t\ttotal = a + b\n3\t\treturn total", "line numbers"),
        ("def add(a, b):\n\ttotal = a - b", "closest passage is:\n1\tdef add(a, b):\n2\t\ttotal = a + b"),
        ("print(totals)", "closest passage is:\n6\tprint(total)"),
        ("caf\ufffd", "U+FFFD"),
        ("something else entirely", "Read the file again"),
        ("\n\n\n", "Read the file again"),
    ],
)
async def test_a_failed_match_is_explained_and_changes_nothing(bench, old, message):
    path = bench.put("file", SOURCE)
    assert message in await bench.error("edit_file", path="file", old_string=old, new_string="x")
    assert path.read_text() == SOURCE


async def test_a_repeated_edit_is_recognised(bench):
    bench.put("file", SOURCE)
    assert "already there" in await bench.error(
        "edit_file", path="file", old_string="zz", new_string="return total"
    )


async def test_missing_binary_and_huge_files_are_refused(bench):
    bench.put("binary", b"a\0")
    bench.put("huge", b"a" * 10_000_001)
    bench.put("many", b"a" * 10_000)
    edit = {"old_string": "a", "new_string": "b" * 10_000, "replace_all": True}
    assert "Did you mean binary?" in await bench.error("edit_file", path="binery", **edit)
    assert "binary file" in await bench.error("edit_file", path="binary", **edit)
    assert "is larger than" in await bench.error("edit_file", path="huge", **edit)
    assert "would make many larger" in await bench.error("edit_file", path="many", **edit)
