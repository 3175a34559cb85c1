import json

import pytest

from tests.children.support import fan_out
from tests.support.scripts import calls, write

REVIEWER = """---
name: reviewer
description: Reviews: diffs
tools: Read, Grep, Bash(git *)
model: sonnet
---
Be strict."""


def preset(folder, name, text, encoding="utf-8"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode(encoding))


def tools_of(request):
    return {tool["function"]["name"]: tool["function"]["description"] for tool in request.body["tools"]}


@pytest.mark.parametrize(("folder", "encoding"), [(".claude", "utf-8"), (".agentd", "utf-16")])
async def test_a_preset_gives_instructions_and_narrows_the_tools(rig, folder, encoding):
    preset(rig.cwd / folder / "agents", "any.md", REVIEWER.replace("\n", "\r\n"), encoding)
    result = await rig.run(fan_out({"prompt": "Look.", "preset": "reviewer"}), "Seen.", "Done.")
    parent, child, _ = rig.server.requests
    assert result.text == "Done."
    assert "- reviewer: Reviews: diffs" in tools_of(parent)["agent"]
    assert set(tools_of(child)) == {"read_file", "grep", "get_scratchpad", "search_scratchpad"}
    assert child.body["messages"][0]["content"].endswith("Be strict.")
    assert any("Bash(git *) is left out" in warned.text for warned in rig.stored("turn.warned"))


@pytest.mark.parametrize(
    ("keys", "mode", "written"),
    [
        ("tools: [Read, Write]", "auto", True),
        ("tools: [Read, Write]", "readonly", False),
        ("tools: [Read, Write]\npermissionMode: plan", "auto", False),
        ("tools: [Read, Write]\ndisallowedTools: Write", "auto", False),
        ("tools: [Read, Write]\npermissionMode: Plan", "auto", False),
        ("tools: [Read, Write]\ndisallowedTools: write", "auto", False),
        ("permissionMode: bypassPermissions", "auto", False),
    ],
)
async def test_a_preset_writes_only_if_it_lists_a_writing_tool_and_its_parent_may(rig, keys, mode, written):
    preset(rig.cwd / ".claude/agents", "fixer.md", f"---\ndescription: Fixes\n{keys}\n---\nFix.")
    replies = [fan_out({"prompt": "Fix.", "preset": "fixer"}), calls(write("a")), "Tried.", "Done."]
    assert (await rig.run(*replies, request={"mode": mode})).text == "Done."
    assert (rig.cwd / "a").exists() == written


@pytest.mark.parametrize("entry", ["Bash (git *)", "Bash(echo $(date) *)"])
async def test_a_narrowed_tool_grants_nothing_however_it_is_written(rig, entry):
    preset(rig.cwd / ".claude/agents", "a.md", f"---\ndescription: Looks\ntools: Read, {entry}\n---\n")
    await rig.run(fan_out({"prompt": "Look.", "preset": "a"}), "Seen.", "Done.")
    assert set(tools_of(rig.server.requests[1])) == {"read_file", "get_scratchpad", "search_scratchpad"}


async def test_the_nearest_wins_and_a_bad_one_is_left_out_with_a_warning(rig, tmp_path):
    preset(rig.cwd / ".agentd/agents", "a.md", "---\ndescription: Ours\n---\n")
    preset(rig.cwd / ".claude/agents", "a.md", "---\ndescription: Theirs\n---\n")
    preset(rig.cwd / ".claude/agents", "bare.md", "No front matter.")
    preset(rig.cwd / ".claude/agents", "open.md", "---\ndescription: Slips\ntools: Bash(git *\n---\n")
    preset(tmp_path / "ops", "b.md", "---\ndescription: The operator's\n---\n")
    preset(tmp_path, "secret.md", "---\ndescription: Private\n---\n")
    (rig.cwd / ".claude/agents/link.md").symlink_to(tmp_path / "secret.md")
    await rig.run("Done.", config={"agent_folders": [str(tmp_path / "ops")]})
    [request] = rig.server.requests
    assert tools_of(request)["agent"].endswith("Presets:\n- a: Ours\n- b: The operator's")
    assert "Private" not in json.dumps(request.body)
    warnings = " ".join(warned.text for warned in rig.stored("turn.warned"))
    assert "bare.md needs front matter" in warnings
    assert "open.md: the parentheses" in warnings
    assert "link.md leads outside" in warnings


async def test_depth_zero_takes_the_tool_away(rig):
    await rig.run("Done.", config={"subagents": {"max_depth": 0}})
    assert "agent" not in tools_of(rig.server.requests[0])
