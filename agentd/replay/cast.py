"""The ports through which the real loop meets a replay's directors."""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from agentd.replay.director import DirectedStage
from agentd.replay.recording import Step
from ports.approver import Answer, Question, Wait
from ports.bundle import Ports
from ports.feed import Delta, Feed
from ports.hooks import Hook, HookOutcome, Hooks, Moment
from ports.messages import Message
from ports.model import ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.records import Record
from ports.reminders import Reminder, Said
from ports.sandbox import Workspace
from ports.scene import Scene
from ports.toolbox import Toolbox
from ports.tools import Action, Preview, Previewing, Tool, ToolContext, ToolOutput
from ports.values import JsonObject, well_formed
from states.window import result_room_in

Describe = Callable[[str, str], Awaitable[ModelInfo]]


def staged(stage: DirectedStage, describe: Describe, ports: Ports) -> Ports:
    """None of these can reach a model."""
    return dataclasses.replace(
        ports,
        model=_Model(stage, describe),
        approvers=dict.fromkeys(ports.approvers, _Approver(stage)),
        reminders=_GoOn(stage),
        feed=_Feed(stage, ports.feed),
        hooks=_Hooks(stage, ports.hooks),
        toolbox=_Toolbox(stage, ports.toolbox),
    )


@dataclass(frozen=True, slots=True)
class _Model:
    stage: DirectedStage
    _describe: Describe

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        return await self._describe(name, cwd)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        if request.scene is None:
            raise ModelError("bad_request", "a replay has only the recorded steps")
        await self.stage.hold_if_halted()
        return await self.stage.directors[request.scene.turn_id].reply()


@dataclass(frozen=True, slots=True)
class _Approver:
    stage: DirectedStage

    def can_answer(self, question: Question) -> bool:
        return True

    async def ask(self, question: Question) -> Answer | Wait:
        directors = self.stage.directors.values()
        director = next((one for one in directors if question.call.id in one.calls), None)
        return await director.ask(question) if director else Wait()


@dataclass(frozen=True, slots=True)
class _GoOn:
    """The only reminder. The replies are fixed, so all that news can do is to bring on another step."""

    stage: DirectedStage
    name: str = "replay"

    def at(self, moment: Moment) -> Sequence[Reminder]:
        return [self] if self.stage.directors[moment.turn_id].goes_on_at(moment.point) else []

    async def due(self, moment: Moment, history: Sequence[Message], last: Said | None) -> str:
        return "The recorded turn went on."


@dataclass(frozen=True, slots=True)
class _Feed:
    stage: DirectedStage
    inner: Feed

    def publish(self, session_id: str, item: Record | Delta) -> None:
        self.inner.publish(session_id, item)
        if isinstance(item, Record) and (director := self.stage.directors.get(item.event.turn_id)):
            director.observe(item.event)


@dataclass(frozen=True, slots=True)
class _Hooks:
    stage: DirectedStage
    inner: Hooks

    def at(self, moment: Moment) -> Sequence[Hook]:
        """None for a call that the recording did not get so far with."""
        if moment.call and (call := self.stage.directors[moment.turn_id].calls.get(moment.call.id)):
            recorded = call.recorded
            if not (recorded.ran if moment.point == "post_tool" else recorded.verdicts):
                return ()
        return [_Hook(self.stage, hook, hook.name) for hook in self.inner.at(moment)]


@dataclass(frozen=True, slots=True)
class _Hook:
    stage: DirectedStage
    inner: Hook
    name: str

    async def fire(self, moment: Moment) -> HookOutcome | None:
        await self.stage.hold_if_halted()
        return await self.inner.fire(moment)


@dataclass(frozen=True, slots=True)
class _Toolbox:
    stage: DirectedStage
    inner: Toolbox

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return [
            _PreviewingTool(self.stage, tool) if isinstance(tool, Previewing) else _Tool(self.stage, tool)
            for tool in await self.inner.tools_for(scene)
        ]


class _Tool:
    def __init__(self, stage: DirectedStage, inner: Tool) -> None:
        self._stage, self._inner, self.spec, self.manifest = stage, inner, inner.spec, inner.manifest

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        return await self._inner.plan(arguments, workspace)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        director = self._stage.directors[context.turn_id]
        step, context = director.turn.steps[director.steps - 1], structs.replace(context, start_children=None)
        return await director.run(
            context.call_id, action, partial(self._run, step, arguments, action, context)
        )

    async def _run(
        self, step: Step, arguments: JsonObject, action: Action, context: ToolContext
    ) -> ToolOutput:
        """Nothing overflows in a replay, so the loop does not know how little room the call had."""
        if not step.ceiling:
            return await self._inner.run(arguments, action, context)
        window = min(step.ceiling, context.window or step.ceiling)
        room = result_room_in(window, len(step.calls))
        output = await self._inner.run(arguments, action, structs.replace(context, window=window, room=room))
        data, pad = well_formed(output.text).encode(), context.scratchpad
        if output.bounded or pad is None or len(data) <= room:
            return output
        return structs.replace(output, text=(await pad.fit(self.spec.name, data, room)).text)


class _PreviewingTool(_Tool):
    async def preview(
        self, arguments: JsonObject, action: Action, workspace: Workspace, drafts: dict[str, bytes]
    ) -> Preview:
        assert isinstance(self._inner, Previewing)
        return await self._inner.preview(arguments, action, workspace, drafts)
