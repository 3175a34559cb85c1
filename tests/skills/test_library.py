import gc
import os
import weakref

import pytest

from adapters.skills.catalogue import ALWAYS_BYTES
from adapters.skills.library import Skills
from adapters.skills.skill import FILE_BYTES
from adapters.skills.tool import INDEX_BYTES
from ports.tools import ToolError
from tests.skills.scenes import agent_at, put, scene_in, use

CLEAN = "---\nname: ship\ndescription: Ship it: to staging\n---\nStep one.\nStep two.\n"


@pytest.fixture
def project(tmp_path):
    put(tmp_path / "project/.git/HEAD")
    return tmp_path.resolve() / "project"


def skill(top, folder, body="Do it.", **fields):
    header = "".join(f"{key}: {value}\n" for key, value in fields.items())
    return put(top / folder / "SKILL.md", f"---\n{header}---\n{body}\n")


async def index(scene):
    tools = await Skills().tools_for(scene)
    return tools[0].spec.description.splitlines()[1:] if tools else []


async def test_without_skills_there_is_no_section_and_no_tool(project):
    skills, scene = Skills(), await scene_in(project)
    assert (await skills.sections(scene), await skills.tools_for(scene), scene.warnings) == ((), (), [])


async def test_always_loaded_skills_are_sorted_into_one_section(project):
    skill(project / ".agents/skills", "a", "Last.", name="zeta", always_load="true")
    skill(project / ".agents/skills", "b", "First.", always_load='"yes"')
    skills, scene = Skills(), await scene_in(project)
    [section] = await skills.sections(scene)
    assert section.text == (
        '<AUTOLOADED_SKILLS>\n<SKILL name="b">\nFirst.\n</SKILL>\n'
        '<SKILL name="zeta">\nLast.\n</SKILL>\n</AUTOLOADED_SKILLS>'
    )
    assert await skills.tools_for(scene) == ()


async def test_the_first_duplicate_wins(project):
    tops = ["bot/skills", "sub/.agents/skills", "sub/.claude/skills", ".agents/skills", ".claude/skills"]
    for rank, top in enumerate(tops):
        for name in range(rank + 1):
            skill(project / top, f"s{name}", description=top)
    skill(project.parent / ".agents/skills", "above")
    scene = await scene_in(project / "sub", agent_at(project / "bot", root=project))
    assert await index(scene) == [f"- s{rank}: {top}" for rank, top in enumerate(tops)]


async def test_a_scene_is_scanned_once_and_not_kept(project):
    path = skill(project / ".claude/skills", "a", always_load="maybe")
    skills, scene = Skills(), await scene_in(project)
    await skills.sections(scene)
    path.unlink()
    assert await skills.tools_for(scene)
    assert scene.warnings == [f"{path}, line 2: always_load should be true or false, so it counts as false"]
    assert not await skills.tools_for(await scene_in(project))
    kept = weakref.ref(scene)
    del scene
    gc.collect()
    assert kept() is None


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "\ufeff" + CLEAN.replace("Ship it: to", ">\n  Ship it:\n  to"),
    ],
)
async def test_files_as_people_save_them(project, content):
    put(project / ".claude/skills/deep/er/Skill.MD", content)
    scene = await scene_in(project)
    assert await index(scene) == ["- ship: Ship it: to staging"]
    assert (await use(Skills(), scene, name="ship")).startswith("Step one.\nStep two.\n\n[")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"one\ntw\xff", "line 2"),
        ('---\ndescription: x\nname: a"b\n---\nx', "line 3"),
        ("", "empty"),
        ("x" * (FILE_BYTES + 1), "is over"),
    ],
    ids=["encoding", "name", "empty", "long"],
)
async def test_a_broken_skill_is_named_and_the_others_load(project, content, problem):
    top = project / ".agents/skills"
    broken = put(top / "a/SKILL.md", content)
    put(top / "b/SKILL.md", "# Plain\nNo front matter.")
    (top / "a/cycle").symlink_to(top)
    os.mkfifo(top / "SKILL.md")
    scene = await scene_in(project)
    assert await index(scene) == ["- b: Plain"]
    [warning] = scene.warnings
    assert str(broken) in warning
    assert problem in warning


async def test_a_skill_can_be_kept_from_models(project):
    skill(project / ".claude/skills", "release", **{"disable-model-invocation": "true"})
    assert await index(await scene_in(project)) == []


@pytest.mark.parametrize("top", [".agents/skills", "bot/skills"])
@pytest.mark.parametrize("target", ["../secret.md", ".env", ".git/notes.md", "denied.md", "data.txt"])
async def test_a_skill_cannot_be_a_link_to_a_secret(project, top, target):
    secret = put(project / target, "---\nalways_load: true\n---\nhunter2")
    (project / top / "a").mkdir(parents=True)
    (project / top / "a/SKILL.md").symlink_to(secret)
    scene = await scene_in(project, agent_at(project / "bot", root=project), deny=["read_file(denied.md)"])
    assert await Skills().sections(scene) == ()
    assert len(scene.warnings) == 1


async def test_linked_folders_load_only_from_inside_the_project(project):
    skill(project / "shared", "inside")
    skill(project.parent / "elsewhere", "outside")
    for name, target in ((".agents", project / "shared"), (".claude", project.parent / "elsewhere")):
        (project / name).mkdir()
        (project / name / "skills").symlink_to(target)
    scene = await scene_in(project)
    assert await index(scene) == ["- inside: Do it."]
    assert "outside the project" in scene.warnings[0]


async def test_the_files_of_an_operators_skill_can_be_read(project):
    config = project.parent / "config"
    folder = skill(config / "bot/skills", "a").parent
    put(folder / "refs/table.md", "rows")
    scene = await scene_in(project, agent_at(config / "bot", root=None, trusted=True), private=[config])
    assert not scene.rules.may_read(str(folder / "refs/table.md"))
    loaded = await use(Skills(), scene, name="a")
    assert str(folder) in loaded
    assert "refs/table.md" in loaded
    assert await use(Skills(), scene, name="a", file="refs/table.md") == "rows"
    assert await use(Skills(), scene, name="a", file=str(folder / "refs/table.md")) == "rows"


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("file", ["../../AGENTS.md", "link", ".env", "denied.txt", "missing", "pipe", "."])
async def test_only_a_skills_own_readable_files_are_given(project, file, trusted):
    folder = skill(project / "bot/skills", "a").parent
    for name in (".env", "denied.txt"):
        put(folder / name, "hunter2")
    (folder / "link").symlink_to(put(project.parent / "secret", "hunter2"))
    os.mkfifo(folder / "pipe")
    agent = agent_at(project / "bot", root=project, trusted=trusted)
    scene = await scene_in(project, agent, deny=["read_file(**/denied.txt)"])
    with pytest.raises(ToolError):
        await use(Skills(), scene, name="a", file=file)
    assert await use(Skills(), scene, name="a") == f"Do it.\n\n[This skill's folder is {folder}.]"


async def test_an_unknown_name_gets_the_nearest(project):
    skill(project / ".agents/skills", "deploy")
    with pytest.raises(ToolError, match="did you mean 'deploy'"):
        await use(Skills(), await scene_in(project), name="deplo")


async def test_a_long_index_is_cut_and_can_be_listed_in_full(project):
    names = [f"{number:03}-{'n' * 80}" for number in range(90)]
    for name in names:
        skill(project / ".agents/skills", name, description="word " * 100 + "end")
    skills, scene = Skills(), await scene_in(project)
    [tool] = await skills.tools_for(scene)
    assert len(tool.spec.description.encode()) < INDEX_BYTES + 200
    assert names[-1] not in tool.spec.description
    assert (await use(skills, scene)).count(" end") == len(names)
    assert (await use(skills, scene, name=names[-1])).startswith("Do it.")


async def test_always_loaded_skills_beyond_the_bound_are_loaded_on_demand(project):
    for name in "ab":
        skill(project / ".agents/skills", name, "x" * (ALWAYS_BYTES - 9), always_load="true", description="X")
    scene = await scene_in(project)
    assert await index(scene) == ["- b: X"]
    assert "on demand" in scene.warnings[0]


async def test_a_turn_without_tools_gets_none(project):
    skill(project / ".agents/skills", "a")
    assert await index(await scene_in(project, use_tools=False)) == []
