"""The calls that a CLI is waiting on."""

from collections.abc import Sequence

from msgspec.structs import replace

from adapters.vendors.channel import Ask
from adapters.vendors.launch import Launch
from adapters.vendors.native_calls import effect_of, stand_in_call
from ports.messages import ToolCall, ToolResult
from ports.values import JsonObject, new_id

_ALLOWED = ToolResult("", "", "")
_SWITCHED_OFF = ToolResult("", "", "Not run: this tool is switched off. Use agentd's tools.", is_error=True)


class Asks:
    def __init__(self, launch: Launch, permissions: list[object]) -> None:
        """Each of the `permissions` lets one call with that effect through."""
        self._launch, self._permissions = launch, permissions
        self._lent = [f"{launch.backend.cli.lent_prefix}{name}" for name in launch.lent]
        self._open: dict[str, Ask] = {}
        self._notes: list[str] = []
        self._refusals = 0

    @property
    def include_a_hook(self) -> bool:
        return any(ask.name is None for ask in self._open.values())

    def call_for(self, ask: Ask) -> ToolCall | None:
        """None if it needs no verdict, and has been answered."""
        asked = (ask.name, ask.arguments) if ask.name else self._for_hook(ask.arguments)
        if isinstance(asked, ToolResult):
            self._answer(ask, asked)
            return None
        call = ToolCall(new_id("call"), *asked)
        self._open[call.id] = ask
        return call

    def await_exactly(self, results: Sequence[ToolResult]) -> bool:
        waiting = [call_id for call_id, ask in self._open.items() if not ask.is_abandoned]
        return waiting == [result.call_id for result in results]

    def answer(self, results: Sequence[ToolResult], notes: Sequence[str]) -> None:
        """The notes go with the first result that can carry them: a hook that allows says nothing."""
        self._notes += notes
        for result in results:
            ask = self._open.pop(result.call_id)
            if self._notes and (ask.name or result.is_error):
                result = replace(result, text="\n\n".join([result.text, *self._notes]))
                self._notes.clear()
            self._answer(ask, result)

    def explain_a_refusal(self) -> bool:
        """A CLI reports each of our hook's denials as a refusal of its own."""
        ours, self._refusals = self._refusals > 0, max(self._refusals - 1, 0)
        return ours

    def _answer(self, ask: Ask, result: ToolResult) -> None:
        self._refusals += ask.name is None and result.is_error
        ask.answer(result)

    def _for_hook(self, payload: JsonObject) -> tuple[str, JsonObject] | ToolResult:
        launch, name = self._launch, str(payload.get("tool_name"))
        scene, tools = launch.request.scene, launch.backend.cli.native_tools
        if name in self._lent:
            return _ALLOWED  # it meets the gate when it comes over MCP
        if not (scene and tools and launch.has_own_tools) or (name in tools and not launch.native):
            return _SWITCHED_OFF
        if (asked := stand_in_call(tools, payload, scene.rules.workspace.root)) is None:
            return _ALLOWED
        if effect_of(*asked) in self._permissions:
            self._permissions.remove(effect_of(*asked))
            return _ALLOWED
        return asked
