"""The `agent` tool."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from adapters.common.tool import CoreTool
from adapters.delegation.presets import Preset
from ports.capabilities import Capabilities
from ports.errors import suggestion
from ports.family import Role, Task
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolRefusal
from ports.values import Value

UNNAMED = "subagent"  # what a grant calls one without a preset
_LABEL_LENGTH = 60
_DESCRIPTION = (
    "Hand tasks to subagents, which work at the same time and each return a report. "
    "Use it for independent, sizeable pieces of work. They see only their prompt, and by default only read."
)


class TaskArguments(Value, frozen=True):
    prompt: Annotated[str, Meta(description="The whole task, and what to report")]
    label: Annotated[str, Meta(description="A few words")] = ""
    preset: str = ""
    model: str = ""
    write: Annotated[bool, Meta(description="Let it change files")] = False
    worktree: Annotated[bool, Meta(description="Let it write, in a git worktree of its own")] = False


class AgentArguments(Value, frozen=True):
    tasks: Annotated[list[TaskArguments], Meta(min_length=1)]
    background: Annotated[bool, Meta(description="Go on meanwhile; each report arrives later")] = False


class Subagents(CoreTool[AgentArguments]):
    def __init__(
        self, presets: Mapping[str, Preset], models: Mapping[str, str], granted: Capabilities | None
    ) -> None:
        self._presets, self._models, self._granted = presets, models, granted
        lines = [_DESCRIPTION]
        if models:
            lines.append(f"Models, besides your own: {', '.join(sorted(models))}.")
        if presets:
            lines += ["Presets:", *(f"- {name}: {one.description}" for name, one in presets.items())]
        super().__init__("agent", "\n".join(lines), AgentArguments, Manifest())

    def describe(self, arguments: AgentArguments, workspace: Workspace) -> Action:
        only_reads = all(task.read_only for task in self._tasks(arguments, workspace))
        # Unasked, since each call that a child makes passes the gate by itself.
        return Action(self.spec.name, read_only=only_reads, approval="allow", repeatable=True)

    async def perform(self, arguments: AgentArguments, action: Action, context: ToolContext) -> ToolOutput:
        assert context.start_children is not None
        await context.start_children(self._tasks(arguments, context.workspace))
        return ToolOutput("Started.")

    def _tasks(self, arguments: AgentArguments, workspace: Workspace) -> list[Task]:
        return [
            self._task(asked, number, workspace, background=arguments.background)
            for number, asked in enumerate(arguments.tasks, 1)
        ]

    def _task(self, asked: TaskArguments, number: int, workspace: Workspace, *, background: bool) -> Task:
        if not asked.prompt.strip():
            raise ToolError(f"The prompt of task {number} is empty.")
        if self._granted and not self._granted.grants_child(name := asked.preset or UNNAMED):
            raise ToolRefusal("capabilities", f"this turn was not granted the child agent {name}")
        preset = self._presets.get(asked.preset)
        if asked.preset and preset is None:
            raise ToolError(f"There is no preset {asked.preset!r}; {suggestion(asked.preset, self._presets)}")
        if asked.model not in ("", "inherit", *self._models):
            raise ToolError(f"Leave 'model' out for your own; of the others, {suggestion('', self._models)}")
        # A preset's wish to write yields to a turn that only reads. The call's own is refused by the gate.
        wished = preset if preset and preset.writes and workspace.writable else None
        label = " ".join("".join(filter(str.isprintable, asked.label.replace("\n", " "))).split())
        return Task(
            asked.prompt,
            label[:_LABEL_LENGTH] or f"{asked.preset or 'task'} {number}",
            read_only=not (asked.write or asked.worktree or wished),
            background=background,
            worktree=asked.worktree or bool(wished and wished.worktree),
            model=self._models.get(asked.model or (preset and preset.model) or ""),
            role=preset.role if preset else Role(),
        )
