import os

import pytest

from ports.errors import StorageError, UsageError
from tests.skills.scenes import agent_at, put, scene_in


async def test_each_project_has_a_private_memory(mind):
    put(mind.top / "a/app/.git/HEAD")
    mind.scene = await scene_in(mind.top / "a/app/src")
    await mind.write("where", "here")
    for cwd, known in (("a/app", True), ("a/app/docs", True), ("b/app", False), ("a", False)):
        mind.scene = await scene_in(mind.top / cwd)
        assert ("here" in await mind.recall()) is known
    [path] = mind.top.rglob("MEMORY.md")
    assert path.is_relative_to(mind.top / "home")
    assert path.stat().st_mode & 0o777 == 0o600


async def test_state_elsewhere_is_seeded_from_the_folder(mind):
    agent = agent_at(mind.path.parent, root=None, state=mind.top / "home/state", trusted=True)
    mind.scene = await scene_in(mind.top / "work", agent)
    put(mind.path, "Seed.\n")
    assert await mind.recall() == "Seed."
    await mind.summarise("Grown.")
    assert await mind.memory.read(agent.place, True) == "Seed.\n\nGrown.\n"
    assert mind.path.read_text() == "Seed.\n"


async def test_disabled_memory_leaves_only_an_agents_file(mind):
    folderless = await scene_in(mind.top / "work")
    await mind.memory.add_summary(folderless, "Private.", None)
    mind.configure(enabled=False)
    await mind.summarise("Kept.")
    assert await mind.recall() == "Kept."
    assert await mind.memory.recall(folderless, 999) == ""
    assert await mind.memory.tools_for(mind.scene) == await mind.memory.tools_for(folderless) == ()


async def test_a_shared_memory_stays_a_link(mind):
    mind.path.symlink_to(shared := put(mind.top / "work/shared/team-memory.md", "Ours.\n"))
    await mind.summarise("More.")
    assert mind.path.is_symlink()
    assert shared.read_text() == "Ours.\n\nMore.\n"


@pytest.mark.parametrize("target", ["../MEMORY.md", ".env", ".git/MEMORY.md", "other/AGENTS.md", "Makefile"])
async def test_a_link_to_anything_else_is_neither_read_nor_written(mind, target):
    mind.path.symlink_to(secret := put(mind.top / "work" / target, "hunter2"))
    assert await mind.recall() == ""
    assert str(mind.path) in mind.scene.warnings[0]
    with pytest.raises(StorageError):
        await mind.summarise("Damage.")
    with pytest.raises(UsageError):
        await mind.memory.read(mind.scene.agent.place, False)
    assert secret.read_text() == "hunter2"


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path)])
async def test_what_is_not_a_file_is_a_warning(mind, make):
    make(mind.path)
    assert await mind.recall() == ""
    assert str(mind.path) in mind.scene.warnings[0]
