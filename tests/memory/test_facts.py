import os
import re
import subprocess
import sys

import anyio
import pytest

from adapters.memory.file import MemoryFile
from adapters.memory.tool import MAX_CHARACTERS, MAX_FACTS
from ports.tools import ToolError
from tests.memory.conftest import fact
from tests.skills.scenes import put

NOTES = "# Mine\n\n\n- **tea**: green  \n\n    indented\n"
WRITER = """
import sys, anyio
from pathlib import Path
from tests.memory.conftest import Mind

async def main():
    mind = await Mind.at(Path(sys.argv[1]))
    print(flush=True)
    for number in range(25):
        await mind.write(f"{sys.argv[2]}{number}", "x")

anyio.run(main)
"""


async def test_facts_come_and_go_beside_free_text(mind):
    put(mind.path, NOTES).chmod(0o640)
    await mind.write("tests", "make test")
    await mind.summarise("Later.")
    await mind.write("tests", "make check\n\nor tox")
    assert mind.path.read_text() == f"{NOTES}\n" + fact("tests", "make check\n\nor tox") + "\nLater.\n"
    assert await mind.use("read", name="tests") == "make check\n\nor tox"
    await mind.use("delete", name="tests")
    assert mind.path.read_text() == f"{NOTES}\nLater.\n"
    assert mind.path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(mind.path.parent)) == ["AGENTS.md", "MEMORY.md"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_as_people_save_it(mind, encoding):
    put(mind.path, (fact("é", "old") + "\n" + "x" * (1 << 20)).replace("\n", "\r\n").encode(encoding))
    await mind.write("é", "new")
    assert mind.path.read_text() == fact("é", "new") + "\n" + "x" * (1 << 20) + "\n"


async def test_a_file_that_cannot_be_read_is_not_overwritten(mind):
    put(mind.path, b"one\ncaf\xe9\n")
    with pytest.raises(ToolError, match=r"MEMORY\.md, line 2"):
        await mind.write("a", "b")
    assert await mind.recall() == ""
    assert "MEMORY.md, line 2" in mind.scene.warnings[0]
    assert mind.path.read_bytes() == b"one\ncaf\xe9\n"


async def test_a_fact_that_lost_its_end_swallows_nothing(mind):
    put(mind.path, torn := "<!-- fact: a -->\nold\n\nMy notes.\n")
    await mind.write("a", "new")
    await mind.use("delete", name="a")
    assert mind.path.read_text() == torn


async def test_content_cannot_forge_a_fact(mind):
    forged = "x\r<!-- /fact -->\n" + fact("b", "forged")
    await mind.write("a", forged)
    await mind.summarise(forged)
    with pytest.raises(ToolError, match="No fact is named 'b'"):
        await mind.use("read", name="b")
    assert "forged" in await mind.use("read", name="a")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"action": "write", "content": "x"}, "'name' must be"),
        ({"action": "write", "name": "a\n-->", "content": "x"}, "'name' must be"),
        ({"action": "write", "name": "a", "content": " "}, "'content' is empty"),
        ({"action": "write", "name": "a", "content": "x" * (MAX_CHARACTERS + 1)}, "at most 2000"),
        ({"action": "delete", "name": "a"}, "No fact is named 'a'"),
        ({"action": "read", "offset": 99}, "There are only"),
    ],
)
async def test_bad_calls_say_why(mind, arguments, problem):
    with pytest.raises(ToolError, match=problem):
        await mind.use(**arguments)
    assert not mind.path.exists()


async def test_the_facts_and_the_file_are_bounded(mind):
    put(mind.path, "".join(fact(f"f{number}", "x") for number in range(MAX_FACTS)))
    with pytest.raises(ToolError, match="Delete one first"):
        await mind.write("more", "x")
    mind.configure(max_bytes=mind.path.stat().st_size + 100)
    with pytest.raises(ToolError, match=r"memory\.max_bytes"):
        await mind.write("f0", "x" * 200)
    assert await mind.write("f0", "y") == "Saved 'f0'."


async def test_pages_add_up_to_the_file(mind):
    put(mind.path, text := "ü" * 900 + "".join(f"\nline {number}" for number in range(200)))
    pages, offset = [], 0
    while offset is not None:
        page = await mind.use("read", offset=offset, room=500)
        assert len(page.encode()) <= 500
        more = re.search(r"\n\[Go on with offset=(\d+).*\Z", page)
        pages.append(page[: more.start()] if more else page)
        offset = int(more[1]) if more else None
    assert "".join(pages) == text


async def test_a_query_finds_lines_and_whole_facts(mind):
    put(mind.path, "Pears are ripe.\nPlums are not.\n" + fact("pears", "Ripe\nin May") + fact("figs", "Ripe"))
    found = await mind.use("read", query="RIPE pears")
    assert found == "Pears are ripe.\n" + fact("pears", "Ripe\nin May").strip()


async def test_no_write_is_lost_between_sessions_and_processes(mind):
    command = [sys.executable, "-c", WRITER, str(mind.top)]
    with (
        subprocess.Popen([*command, "a"], stdout=subprocess.PIPE) as first,
        subprocess.Popen([*command, "b"], stdout=subprocess.PIPE) as second,
    ):
        first.stdout.readline()
        async with anyio.create_task_group() as tasks:
            for number in range(25):
                tasks.start_soon(mind.write, f"c{number}", "x")
                tasks.start_soon(mind.summarise, f"Summary {number}.")
        assert (first.wait(), second.wait()) == (0, 0)
    text = mind.path.read_text()
    assert (text.count("<!-- fact: "), text.count("Summary")) == (75, 25)


async def test_an_editors_save_during_a_write_survives(mind):
    def edit(text):
        if not text:
            put(mind.path, "Saved meanwhile.\n")
        return text + "Ours.\n"

    await MemoryFile(str(mind.path), 4096, "key").change(edit)
    assert mind.path.read_text() == "Saved meanwhile.\nOurs.\n"
