import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.common import walk
from adapters.common.agent_files import own_file, workspace_root
from adapters.common.front_matter import split_front_matter
from adapters.common.text_files import read_text
from ports.agent_place import Place
from ports.errors import UsageError
from tests.folders.support import put


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "f").write_bytes(f"é{newline}b".encode(encoding))
    assert read_text(str(tmp_path / "f"), 100) == "é\nb"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\r\ncaf\xe9\n", "f, line 2: this is not UTF-8"),
        (b"a\n\n\0", "f, line 3: it holds a NUL"),
        (b"x" * 101, "f is over 100 bytes"),
        (Path("f"), "cannot read .*f: Too many levels"),
        (Path("pipe"), "f is not a regular file"),
    ],
)
def test_what_is_not_text_is_named(tmp_path, content, message):
    os.mkfifo(tmp_path / "pipe")
    put(tmp_path, {"f": content})
    with pytest.raises(UsageError, match=message):
        read_text(str(tmp_path / "f"), 100)


@pytest.mark.parametrize(
    ("header", "fields", "warned"),
    [
        ("", {}, False),
        ("description: >\n  one\n  two\n", {"description": "one two\n"}, False),
        ("when: 2026-01-02\nx: &x a\ny: *x\n", {"when": "2026-01-02", "x": "a", "y": "a"}, False),
        ("description: Deploy: staging\non_: true\n", {"description": "Deploy: staging", "on_": True}, True),
        ("a: b: c\n  more\nd: |\n  x\n  y\n", {"a": "b: c more", "d": "x\ny\n"}, True),
        ('a: "say "hi""\nn: 3\n', {"a": 'say "hi"', "n": 3}, True),
        ("when: 2026-13-45\n", {"when": "2026-13-45"}, True),
        ("name:tight\n", {"name": "tight"}, True),
    ],
)
def test_front_matter(header, fields, warned):
    found = split_front_matter(f"\ufeff---\n{header}---\nBody".replace("\n", "\r\n"), "S.md")
    assert (found.fields, found.body) == (fields, "Body")
    assert [warning.startswith("S.md, line ") for warning in found.warnings] == [True] * warned


@pytest.mark.parametrize("text", ["Plain\n---\na: b\n---\n", "---\na: b\nNo end", "---\nProse.\n---\nMore"])
def test_what_is_not_front_matter_stays_in_the_body(text):
    found = split_front_matter(text, "S.md")
    assert (found.fields, found.body) == ({}, text)


@pytest.mark.parametrize("level", ["[*a{0}, *a{0}, *a{0}]", "{{<<: [*a{0}, *a{0}, *a{0}]}}", "[*a{1}]"])
def test_aliases_cannot_multiply(level):
    levels = "".join(f"a{n + 1}: &a{n + 1} {level.format(n, n + 1)}\n" for n in range(40))
    found = split_front_matter(f"---\nname: x\na0: &a0 {{k: v}}\n{levels}---\n", "S.md")
    assert found.fields["name"] == "x"
    assert found.warnings
    assert len(json.dumps(found.fields)) < 10_000


@given(st.lists(st.sampled_from([*"a: \n\t-[]{}\"'&*!|>#?%", "!!int ", "!!binary ", '"\\ud800"', "k: "])))
def test_any_front_matter_gives_plain_values(pieces):
    json.dumps(split_front_matter(f"---\n{''.join(pieces)}\n---\n", "S").fields, ensure_ascii=False).encode()


def test_the_walk_is_ordered_bounded_and_survives_cycles(tmp_path, monkeypatch):
    files = {"t/a/z": "", "t/a/up": Path(".."), "t/b": "", "t/c": Path("../out"), "t/d": Path("a")}
    put(tmp_path, {**files, "t/loop": Path("loop"), "t/gone": Path("nowhere"), "out/x": ""})
    os.mkfifo(tmp_path / "t/pipe")
    top = str(tmp_path / "t")
    assert [os.path.relpath(path, top) for path in walk.walk_files(top)] == ["a/z", "b", "c/x"]
    monkeypatch.setattr(walk, "MOST_ENTRIES", 7)
    assert list(walk.walk_files(top)) == [f"{top}/b"]


@pytest.mark.parametrize(
    ("target", "trusted_may"),
    [
        ("../../private.md", True),
        ("../../not-yet.md", True),
        ("../.git/config", True),
        ("../.env.local", False),
        ("../bo/runtime.json", False),
        ("../keys.txt", False),
        ("loop/../out", False),
    ],
)
def test_where_a_link_may_not_lead(ws, target, trusted_may):
    ws.put({"MEMORY.md": Path(target), ".env": Path("../keys.txt"), "loop": Path("loop"), "out": ws.private})
    place = Place("ana", str(ws.folder), str(ws.root), str(ws.folder))
    with pytest.raises(UsageError, match=r"MEMORY\.md"):
        own_file(place, "MEMORY.md", trusted=False)
    if trusted_may:
        assert own_file(place, "MEMORY.md", trusted=True) == os.path.normpath(ws.folder / target)
    else:
        with pytest.raises(UsageError):
            own_file(place, "MEMORY.md", trusted=True)


def test_a_workspace_is_shared_unless_it_is_the_home_directory(ws, monkeypatch):
    ws.put({"MEMORY.md": Path("../shared.md")})
    place = Place("ana", str(ws.folder), str(ws.root), str(ws.folder))
    assert own_file(place, "MEMORY.md", trusted=False) == str(ws.root / "shared.md")
    monkeypatch.setenv("HOME", str(ws.root))
    with pytest.raises(UsageError, match="outside the workspace"):
        own_file(place, "MEMORY.md", trusted=False)


def test_a_marker_that_anyone_could_have_planted_is_ignored(ws):
    assert workspace_root(str(ws.folder)) == str(ws.root)
    ws.root.chmod(0o1777)
    assert workspace_root(str(ws.folder)) is None
