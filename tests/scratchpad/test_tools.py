import base64
import io

import pytest
from PIL import Image

from adapters.scratchpad import search


async def test_create_list_get_and_delete(desk):
    made = await desk.json("create_scratchpad", text="a\né\nc\n")
    entry_id = made["id"]
    assert made == {"id": entry_id, "size": 7}
    entry = {
        "id": entry_id,
        "size": 7,
        "lines": 3,
        "created_by": "create_scratchpad",
        "mime_type": "text/plain",
    }
    assert await desk.json("list_scratchpads") == {"entries": [entry], "count": 1, "cap": 300}
    output = await desk.call("get_scratchpad", id=entry_id, skip_lines=1, num_lines=1)
    assert (output.text, output.bounded) == ("é\n", True)
    assert "has 3 lines" in await desk.text("get_scratchpad", id=entry_id, skip_lines=3)
    assert await desk.json("delete_scratchpad", id=entry_id) == {"status": "deleted"}
    assert "no entry" in await desk.error("get_scratchpad", id=entry_id)


@pytest.mark.parametrize(("window", "most"), [(8000, 8000), (None, 204_800)])
async def test_more_than_a_quarter_of_the_window_is_refused_with_what_would_fit(desk, window, most):
    desk.set(window=window)
    entry_id = await desk.add("123456789\n" * (most // 10) + "x")
    assert f"num_lines={most // 10} fits" in await desk.error("get_scratchpad", id=entry_id)
    assert len(await desk.text("get_scratchpad", id=entry_id, num_lines=most // 10)) == most


async def test_lines_are_found_far_into_an_entry(desk):
    entry_id = await desk.add("".join(f"{n}\n" for n in range(200_000)))
    assert (
        await desk.text("get_scratchpad", id=entry_id, skip_lines=150_000, num_lines=2) == "150000\n150001\n"
    )


async def test_one_enormous_line_is_read_in_parts_and_searched(desk):
    desk.set(window=1000)
    line = "€😀x" * 500 + "needle" + "é" * 500
    wanted = {"id": await desk.add(f"first\n{line}"), "skip_lines": 1}
    assert "num_bytes=1000" in await desk.error("get_scratchpad", **wanted)
    starts = range(0, len(line.encode()), 997)
    parts = [await desk.text("get_scratchpad", **wanted, skip_bytes=at, num_bytes=997) for at in starts]
    assert "".join(parts) == line
    [match] = (await desk.json("search_scratchpad", id=wanted["id"], query="needle"))["matches"]
    assert "needle" in match["text"]
    assert len(match["text"].encode()) <= 200
    around = await desk.text("get_scratchpad", **wanted, skip_bytes=match["skip_bytes"], num_bytes=300)
    assert around.startswith(match["text"])


async def test_invalid_bytes_count_as_they_are_shown(desk):
    desk.set(window=900)
    entry_id = await desk.add(b"\xff" * 800)
    assert "num_bytes=300" in await desk.error("get_scratchpad", id=entry_id)
    assert await desk.text("get_scratchpad", id=entry_id, num_bytes=300) == "\ufffd" * 300


@pytest.mark.parametrize(
    ("options", "total", "lines"),
    [
        ({"query": "a.c"}, 1, [2]),
        ({"query": "a.c$", "regex": True}, 2, [1, 2]),
        ({"query": "ABC", "case_sensitive": False}, 2, [1, 3]),
        ({"query": "c", "max_results": 1}, 2, [1]),
    ],
)
async def test_search(desk, options, total, lines):
    entry_id = await desk.add("abc\r\na.c\nABC")
    assert await desk.json("search_scratchpad", id=entry_id, **options) == {
        "id": entry_id,
        "query": options["query"],
        "total_matches": total,
        "max_results": options.get("max_results", 50),
        "matches": [{"line": n, "skip_lines": n - 1, "text": ["abc", "a.c", "ABC"][n - 1]} for n in lines],
    }


async def test_a_bad_or_endless_pattern_is_an_error(desk, monkeypatch):
    wanted = {"id": await desk.add("a" * 60 + "b"), "regex": True}
    assert "not a valid regular expression" in await desk.error("search_scratchpad", **wanted, query="(")
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0.2)
    assert "stopped after" in await desk.error("search_scratchpad", **wanted, query="(a+)+$")


async def test_a_long_list_or_search_is_shortened_to_its_room(desk):
    desk.set(room=600)
    made = [await desk.add("match\n" * 99) for _ in range(20)]
    listed = await desk.json("list_scratchpads")
    assert [entry["id"] for entry in listed["entries"]] == made[listed["omitted"] :] != []
    found = await desk.json("search_scratchpad", id=made[0], query="match")
    assert len(found["matches"]) + found["omitted"] == 50
    assert len(await desk.text("list_scratchpads")) <= 600
    assert len(await desk.text("search_scratchpad", id=made[0], query="match")) <= 600


def picture(kind):
    Image.new("RGB", (400, 200), "red").save(saved := io.BytesIO(), kind)
    return saved.getvalue()


@pytest.mark.parametrize("kind", ["PNG", "PDF"])
async def test_an_image_or_a_pdf_comes_back_in_the_result(desk, kind):
    desk.set(image_side=100)
    [image] = (await desk.call("get_scratchpad", id=await desk.add(picture(kind)))).images
    assert Image.open(io.BytesIO(base64.b64decode(image.data))).size == (100, 50)


async def test_other_binary_entries_are_refused_and_text_that_looks_like_an_image_is_not(desk):
    entry_id = await desk.add(b"\0\1\2")
    assert "is binary" in await desk.error("get_scratchpad", id=entry_id)
    assert "is binary" in await desk.error("search_scratchpad", id=entry_id, query="a")
    broken = await desk.add(picture("PNG")[:40])
    assert broken in await desk.error("get_scratchpad", id=broken)
    assert await desk.text("get_scratchpad", id=await desk.add("GIF89a is old")) == "GIF89a is old"


async def test_without_a_scratchpad_the_tools_say_so(desk):
    desk.set(scratchpad=None)
    assert "no scratchpad" in await desk.error("list_scratchpads")
