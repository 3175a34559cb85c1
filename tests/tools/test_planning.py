"""Schemas, argument checks, and the actions that the gate is shown."""

import json
import os

import jsonschema
import pytest

from ports.tools import Action, ToolError

CALLS = {
    "read_file": {},
    "write_file": {"content": "new"},
    "edit_file": {"old_string": "secret", "new_string": "new"},
    "grep": {"pattern": "secret"},
    "list_files": {},
}


def test_schemas_are_plain_and_name_the_contracts_arguments(bench):
    signatures = {}
    for name, tool in bench.tools.items():
        schema = tool.spec.parameters
        jsonschema.Draft202012Validator.check_schema(schema)
        assert not any(word in json.dumps(schema) for word in ("$ref", "anyOf", "null", "title"))
        assert all(field["description"] for field in schema["properties"].values())
        signatures[name] = " ".join(
            key + "?" * (key not in schema["required"]) for key in schema["properties"]
        )
    assert signatures == {
        "ask_user": "question options?",
        "todo": "todos",
        "bash": "command timeout? network? git_write? background?",
        "read_job": "job? wait? until?",
        "stop_job": "job",
        "read_file": "path offset? limit?",
        "write_file": "path content",
        "edit_file": "path old_string new_string replace_all?",
        "grep": "pattern path? glob?",
        "list_files": "path? glob?",
    }


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("read_file", {"file_path": "a"}, "'file_path': did you mean 'path'?; missing argument 'path'"),
        ("read_file", {"path": None}, "missing argument 'path'"),
        ("read_file", {"path": ["a"]}, "'path' must be a string, not ['a']"),
        ("read_file", {"path": "a", "limit": "many"}, "'limit' must be a whole number of at least 1"),
        ("read_file", {"path": "a", "offset": -1}, "'offset' must be a whole number of at least 1"),
        ("read_file", {"path": "a\0b"}, "NUL"),
        ("read_file", {"path": "a" * 256}, "too long"),
        ("read_file", {"path": "a/" * 3000}, "too long"),
        ("write_file", {"path": "a/", "content": ""}, "must name a file"),
        ("write_file", {"path": "a", "content": {"k": "v" * 9999}}, "'content' must be a string"),
        ("edit_file", {"path": "a", "old_string": "", "new_string": "b"}, "is empty"),
        ("edit_file", {"path": "a", "old_string": "b\r\n", "new_string": "b\n"}, "are the same"),
        ("grep", {"pattern": ""}, "is empty"),
        ("grep", {"pattern": "a\nb"}, "cannot span lines"),
        ("grep", {"pattern": "a" * 9000}, "at most 8000 characters"),
        ("bash", {"command": " "}, "is empty"),
        ("bash", {"command": "echo \0"}, "NUL"),
        ("bash", {"command": "é" * 70_000}, "write_file"),
        ("bash", {"command": "true", "timeout": 120_000}, "at most 3600"),
        ("bash", {"command": "true", "timeout": "nan"}, "must be a number"),
        ("read_job", {"until": "ready"}, "need 'job'"),
        ("read_job", {"job": "j", "wait": 601}, "at most 600"),
        ("bash", {"command": "true", "zzz": 1}, "choose from background, command, git_write"),
    ],
)
async def test_bad_arguments_are_explained_before_the_gate_is_asked(bench, tool, arguments, message):
    with pytest.raises(ToolError) as raised:
        await bench.plan(tool, **arguments)
    assert message in str(raised.value)
    assert len(str(raised.value)) < 300


async def test_harmless_slips_are_accepted(bench):
    bench.put("a", "404\n404\n")
    assert await bench.text("read_file", path="a", offset="2", limit=None) == "2\t404"
    assert await bench.text("read_file", path="a", offset=0, limit=5.0) == "1\t404\n2\t404"
    assert await bench.text("list_files", path="", glob=None) == "a"
    assert await bench.text("bash", command="echo hi", timeout="5", background=False) == "hi"
    await bench.text("edit_file", path="a", old_string=404, new_string="\ud800", replace_all="true")
    assert (bench.root / "a").read_text() == "\ufffd\n\ufffd\n"


async def test_actions_name_resolved_paths_and_planning_changes_nothing(bench, tmp_path):
    (bench.root / "link").symlink_to(tmp_path / "elsewhere")
    paths = (str(tmp_path.resolve() / "elsewhere/file"),)
    planned = {tool: await bench.plan(tool, path="x/../link/file", **rest) for tool, rest in CALLS.items()}
    assert planned == {
        **{tool: Action(tool, reads=paths) for tool in ("grep", "list_files")},
        "read_file": Action("read_file", read_only=True, reads=paths),
        "write_file": Action("write_file", writes=paths),
        "edit_file": Action("edit_file", reads=paths, writes=paths),
    }
    readers = {name for name, tool in bench.tools.items() if tool.manifest.read_only}
    assert readers == {"read_file", "grep", "list_files", "todo", "ask_user", "read_job"}
    assert (await bench.plan("bash", command="ls", network=True)).wants == ("network",)
    assert await bench.plan("bash", command="ls") == Action("bash", command="ls")
    assert os.listdir(tmp_path) == ["workspace"]


async def test_a_tilde_means_home_and_not_a_directory_of_that_name(bench):
    action = await bench.plan("write_file", path="~/notes", content="")
    assert action.writes == (os.path.realpath(os.environ["HOME"]) + "/notes",)


@pytest.mark.parametrize("swapped", ["sub", "sub/file"])
@pytest.mark.parametrize("tool", CALLS)
async def test_a_symlink_that_appears_after_the_gate_is_refused(bench, tool, swapped):
    bench.put("sub/file", "plain")
    secret = bench.put("../other/sub/file", "secret")
    action = await bench.plan(tool, path="sub/file", **CALLS[tool])
    (bench.root / swapped).rename(bench.root / "moved")
    (bench.root / swapped).symlink_to(bench.root.parent / "other" / swapped)
    with pytest.raises(ToolError, match="symbolic link"):
        await bench.run(action, path="sub/file", **CALLS[tool])
    assert secret.read_text() == "secret"


@pytest.mark.parametrize("tool", CALLS)
async def test_a_symlink_loop_is_a_plain_error(bench, tool):
    (bench.root / "loop").symlink_to("loop")
    assert "symbolic link" in await bench.error(tool, path="loop", **CALLS[tool])


async def test_an_action_never_holds_a_name_that_is_not_utf8(bench):
    (bench.root / "link").symlink_to(bench.put(os.fsdecode(b"\xff")))
    assert "not valid UTF-8" in await bench.error("read_file", path="link")
