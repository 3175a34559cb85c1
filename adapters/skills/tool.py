"""The `load_skill` tool, whose description is the index of on-demand skills."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from anyio import to_thread
from msgspec import Meta

from adapters.common.paths import shown
from adapters.common.tool import READS, CoreTool
from adapters.skills.skill import Skill
from ports.errors import UsageError, suggestion
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value

INDEX_BYTES = 6000
_PURPOSE = "Load a skill's instructions before work that it covers. Skills:"
_WIDTHS = (1024, 500, 250, 160, 100, 60, 0)  # of a description, in characters


class LoadSkillArguments(Value, frozen=True):
    name: Annotated[str, Meta(max_length=200)] = ""
    file: Annotated[str, Meta(max_length=1000, description="Read this file of the skill instead")] = ""


class LoadSkill(CoreTool[LoadSkillArguments]):
    def __init__(self, offered: Sequence[Skill], every: Mapping[str, Skill]) -> None:
        super().__init__("load_skill", _index(offered), LoadSkillArguments, READS)
        self._offered, self._every = offered, every

    def describe(self, arguments: LoadSkillArguments, workspace: Workspace) -> Action:
        if (name := arguments.name) and name not in self._every:
            raise ToolError(f"No skill is named {name!r}; {suggestion(name, self._every):.1000}")
        return Action(self.spec.name, read_only=True)

    async def perform(
        self, arguments: LoadSkillArguments, action: Action, context: ToolContext
    ) -> ToolOutput:
        self.describe(arguments, context.workspace)  # a resumed turn has scanned again
        if not arguments.name:
            return ToolOutput(_listing(self._offered, _WIDTHS[0]))
        try:
            return ToolOutput(await to_thread.run_sync(_load, self._every[arguments.name], arguments.file))
        except UsageError as error:
            raise ToolError(str(error)) from None


def _load(skill: Skill, file: str) -> str:
    if file:
        return skill.file(file) or "The file is empty."
    files = skill.files()
    beside = f" Read its files with `file`: {', '.join(files)}" if files else ""
    return f"{skill.body() or skill.description}\n\n[This skill's folder is {shown(skill.folder)}.{beside}]"


def _index(skills: Sequence[Skill]) -> str:
    """Descriptions are shortened before any name is left out."""
    for width in _WIDTHS:
        if len((listing := _listing(skills, width)).encode()) <= INDEX_BYTES:
            break
    else:
        listing = listing.encode()[:INDEX_BYTES].rpartition(b"\n")[0].decode()
    rest = "" if width >= _WIDTHS[2] else "\nWith no name, lists every skill in full."
    return f"{_PURPOSE}\n{listing}{rest}"


def _listing(skills: Sequence[Skill], width: int) -> str:
    def line(skill: Skill) -> str:
        text = skill.description if len(skill.description) <= width else skill.description[:width] + "…"
        return f"- {skill.name}: {text}" if width and text else f"- {skill.name}"

    return "\n".join(map(line, skills))
