"""The prompt port: the base prompt or the agent's own, the project's AGENTS.md files, and skills."""

import functools
import os
from importlib import resources
from pathlib import Path

from anyio import to_thread

from adapters.common.folders import down_to
from adapters.common.paths import is_within
from adapters.common.text_files import read_regular
from ports.prompt import Prompter, Section
from ports.scene import Scene
from ports.text import decoded
from ports.values import well_formed

_FILE_BYTES = 64 << 10
_SUBAGENT = (
    "# You are a subagent\nAnother agent has handed you one task. Do only that. "
    "Your last reply is its report, and all that it will see of your work."
)


class ProjectPrompter:
    def __init__(self, skills: Prompter) -> None:
        self._skills = skills

    async def sections(self, scene: Scene) -> list[Section]:
        skills = await self._skills.sections(scene)
        base, project = await to_thread.run_sync(lambda: (_base_prompt(), _project_sections(scene)))
        if scene.agent is None:
            return [Section("base", base), *project, *skills, *_role(scene)]
        # The folder says who the agent is and how it works, so only the limits still apply.
        limits = base[base.index("# Limits") : base.index("# Your answer")].strip()
        return [
            Section("agent", scene.agent.instructions),
            *skills,
            Section("base", limits),
            *project,
            *_role(scene),
        ]


def _role(scene: Scene) -> list[Section]:
    """Last, so that it is the only part in which siblings' prompts differ."""
    parent, roles = scene.settings.parent, scene.settings.roles
    if parent is None or parent.peer:
        return []
    return [Section("subagent", f"{_SUBAGENT}\n\n{roles[-1].instructions}".strip())]


def _project_sections(scene: Scene) -> list[Section]:
    rules, place = scene.rules, scene.agent.place if scene.agent else None
    cwd = Path(rules.workspace.root)
    folders = down_to(cwd)
    sections = []
    for folder in folders:
        if place and (str(folder) == place.folder or str(folder.parent) == place.root):
            continue  # that one defines an agent
        path = folder / "AGENTS.md"
        target = os.path.realpath(path)
        # The checkout is untrusted: its AGENTS.md may be a link to a secret.
        if not is_within(target, str(folders[0])) or not rules.may_read(target):
            continue
        if text := _read(Path(target)):
            name = well_formed(os.path.relpath(path, cwd))
            sections.append(Section(name, f"# Project instructions, from {name}\n{text}"))
    return sections


@functools.cache
def _base_prompt() -> str:
    return resources.files("adapters.prompt").joinpath("base.md").read_text("utf-8").strip()


def _read(path: Path) -> str:
    data = read_regular(path, _FILE_BYTES + 1) or b""
    text = decoded(data[:_FILE_BYTES], "replace").replace("\r\n", "\n").strip()
    return text + "\n[The file goes on; read it for the rest.]" if len(data) > _FILE_BYTES else text
