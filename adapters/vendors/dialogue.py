"""One run, as the loop sees it: steps that each end with calls or with the answer."""

import math

import anyio
from msgspec.structs import replace

from adapters.vendors.bookmark import Bookmark, Digest, digest_of
from adapters.vendors.channel import Ask
from adapters.vendors.native_calls import effect_of, stand_in_call
from adapters.vendors.reader import Delta, since
from adapters.vendors.reporter import Reporter
from adapters.vendors.retelling import unused_permissions, users_words
from adapters.vendors.run import Run
from ports.messages import AssistantMessage, Origin, Text, ToolCall, ToolResult, ToolResults, UserMessage
from ports.model import ModelError, ModelRequest, OnDelta, Reply, StopReason
from ports.usage import Usage
from ports.values import JsonObject, new_id
from ports.vendors import VendorSettings

_GATHER_SECONDS = 0.05  # for calls that are made together, and for the text that came just before them
_ALLOWED = ToolResult("", "", "")
_SWITCHED_OFF = ToolResult("", "", "Not run: this tool is switched off. Use agentd's tools.", is_error=True)


class Dialogue:
    def __init__(self, run: Run, mark: Bookmark) -> None:
        self.run, self.mark = run, mark
        self._launch, self._cli = run.launch, run.launch.backend.cli
        self._reporter, self._digest = Reporter(self._cli), Digest()
        self._permissions = unused_permissions(self._launch.request.messages, mark)
        self._asks: dict[str, Ask] = {}
        self._notes: list[str] = []  # for the model, with the next result that can carry them
        self._queued: list[str] = []  # steers that came during this run, and that it cannot take
        self._billed = Usage()
        self.has_session = False

    @property
    def turn_id(self) -> str | None:
        return scene.turn_id if (scene := self._launch.request.scene) else None

    @property
    def acts_unasked(self) -> bool:
        return self._launch.has_own_tools and self._cli.native_tools is None

    def can_take(self, request: ModelRequest, settings: VendorSettings) -> bool:
        """Whether the request only answers the calls that the CLI is waiting on."""
        first, news = self._launch.request, request.messages[self.mark.seen + 1 :]
        if not (self.run.is_listening and first.scene and request.scene and news):
            return False
        same_mode = first.scene.settings.mode == request.scene.settings.mode
        return (
            (first.model, first.system, first.tools) == (request.model, request.system, request.tools)
            and self._launch.backend.settings == settings
            and first.scene.turn_id == request.scene.turn_id
            and (same_mode or not self._launch.native)  # the mode decided how its workspace was mounted
            and isinstance(news[0], ToolResults)
            and [result.call_id for result in news[0].results] == list(self._asks)
            and all(isinstance(message, UserMessage) for message in news[1:])
            and not any(ask.is_abandoned for ask in self._asks.values())
            and (self._cli.takes_steers or not users_words(news).images)
        )

    async def hand_over(self, request: ModelRequest) -> None:
        batch, *later = request.messages[self.mark.seen + 1 :]
        assert isinstance(batch, ToolResults)
        pairs = [(self._asks[result.call_id], result) for result in batch.results]
        self._asks = {}
        self.mark = replace(self.mark, sent=len(request.messages))
        if any(ask.name is None for ask, _ in pairs):  # after a crash, they must count as having run
            await self._reporter.keep(request, self.mark)
        said = [message for message in later if isinstance(message, UserMessage)]
        self._notes += [message.text for message in said if message.hidden]
        steers = [message for message in said if not message.hidden]
        if steers and self._cli.takes_steers:
            self.run.steer(users_words(steers))
            await anyio.sleep(_GATHER_SECONDS)  # or it may go on first, and take this up after its answer
        else:
            self._queued += [message.text for message in steers]
        for ask, result in pairs:
            if self._notes and (ask.name or result.is_error):  # a hook that allows says nothing
                result = replace(result, text="\n\n".join([result.text, *self._notes]))
                self._notes.clear()
            self._reporter.own_refusals += ask.name is None and result.is_error
            ask.answer(result)

    async def step(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        """Raises ModelError."""
        calls: list[ToolCall] = []
        # A tool of its own may be silent for as long as it likes.
        patience = math.inf if self._launch.has_own_tools else self._launch.backend.settings.idle_timeout
        gathered = math.inf
        while True:
            with anyio.CancelScope(deadline=min(anyio.current_time() + patience, gathered)) as waiting:
                happening = await self.run.next()
            if waiting.cancelled_caught and calls:
                return await self._reply(request, self._reporter.take_text(), calls)
            if waiting.cancelled_caught:
                raise self._failed(ModelError("timeout", f"it said nothing for {patience:g} s"))
            if happening is None:
                return await self._conclude(request)
            if isinstance(happening, Delta):
                on_delta(happening.kind, self._reporter.separated(happening))
            elif isinstance(happening, Ask):
                if call := self._call_for(happening):
                    calls.append(call)
                    gathered = min(gathered, anyio.current_time() + _GATHER_SECONDS)
            elif happening.kind == "session":
                self.has_session = True
                self.mark = replace(self.mark, session=happening.text, sent=len(request.messages))
                await self._reporter.keep(request, self.mark)
            else:
                await self._reporter.tell(request, happening)

    def unbilled(self) -> Usage:
        billed, self._billed = self._billed, self.run.reader.usage
        return since(self._billed, billed)

    def _call_for(self, ask: Ask) -> ToolCall | None:
        """None if it is answered here."""
        asked = (ask.name, ask.arguments) if ask.name else self._for_hook(ask.arguments)
        if isinstance(asked, ToolResult):
            self._reporter.own_refusals += asked.is_error
            ask.answer(asked)
            return None
        call = ToolCall(new_id("call"), *asked)
        self._asks[call.id] = ask
        return call

    def _for_hook(self, payload: JsonObject) -> tuple[str, JsonObject] | ToolResult:
        scene, tools, name = self._launch.request.scene, self._cli.native_tools, payload.get("tool_name")
        if any(name == f"{self._cli.lent_prefix}{lent}" for lent in self.run.lent):
            return _ALLOWED  # it meets the gate when it comes over MCP
        if not (scene and tools and self._launch.has_own_tools):
            return _SWITCHED_OFF
        if (asked := stand_in_call(tools, payload, scene.rules.workspace.root)) is None:
            return _ALLOWED
        if effect_of(*asked) in self._permissions:
            self._permissions.remove(effect_of(*asked))
            return _ALLOWED
        return asked

    async def _conclude(self, request: ModelRequest) -> Reply:
        self._asks.clear()  # nobody is left to hear of them
        verdict, reader = self.run.verdict, self.run.reader
        answer = self.run.output.clean(verdict) if isinstance(verdict, str) else ""
        await self._reporter.tell_text(request, but=answer)
        self.mark = replace(self.mark, counted=reader.accumulated)
        if isinstance(verdict, str) and (answer.strip() or self._reporter.was_refused):
            return await self._reply(request, answer, [], reader.stop)
        if self.has_session:
            await self._reporter.keep(request, self.mark)
        raise self._failed(
            ModelError("empty_reply", "it gave no answer") if isinstance(verdict, str) else verdict
        )

    async def _reply(
        self, request: ModelRequest, text: str, calls: list[ToolCall], stop: StopReason = "end"
    ) -> Reply:
        seen = len(request.messages)
        digest, system = self._digest.up_to(request.messages, seen), digest_of(self._launch.system)
        self.mark = replace(
            self.mark, seen=seen, sent=seen, digest=digest, system=system, queued=tuple(self._queued)
        )
        await self._reporter.keep(request, self.mark)
        origin = Origin("cli", self._cli.name, request.model.name.partition("/")[2])
        parts: tuple[Text | ToolCall, ...] = (Text(text), *calls) if text.strip() else tuple(calls)
        return Reply(AssistantMessage(parts, origin), self.unbilled(), stop)

    def _failed(self, error: ModelError) -> ModelError:
        message = f"{self._cli.name}: {self.run.output.clean(str(error))[:2000]}"
        return ModelError(error.kind, message, retry_after=error.retry_after)
