from tests.skills.scenes import put
from tests.support.scripts import calls


def load(**arguments):
    return {"name": "load_skill", "arguments": arguments}


async def test_a_read_only_turn_loads_a_projects_skill(rig):
    put(rig.cwd / ".claude/skills/ship/SKILL.md", "---\ndescription: Deploy: staging only\n---\nRun ship.")
    put(rig.cwd / ".claude/skills/ship/hosts.txt", "alpha")
    put(rig.cwd / ".agents/skills/tone/SKILL.md", "---\nalways_load: true\n---\nBe brief.")
    loads = calls(load(name="ship"), load(name="ship", file="hosts.txt"))
    result = await rig.run(loads, "Done.", request={"mode": "readonly"})
    first, second = rig.server.requests
    assert (result.status, result.denials) == ("completed", ())
    assert '\n\n<AUTOLOADED_SKILLS>\n<SKILL name="tone">\nBe brief.\n</SKILL>\n' in first.system
    assert b"- ship: Deploy: staging only" in first.raw
    assert second.tool_results[0].startswith("Run ship.")
    assert second.tool_results[1] == "alpha"
    assert any("ship/SKILL.md, line 2" in str(event) for event in rig.events)
