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
from ports.values import new_id

_GATHER_SECONDS = 0.05  # for calls that are made together, and for the text that came just before them
_ALLOWED = ToolResult("", "", "")


class Dialogue:
    def __init__(self, run: Run, mark: Bookmark) -> None:
        self.run, self.mark = run, mark
        self._launch, self._cli = run.launch, run.launch.backend.cli
        self._reporter, self._digest = Reporter(self._cli), Digest()
        self._permissions = unused_permissions(self._launch.request.messages, mark)
        self._asks: dict[str, Ask] = {}
        self._billed = Usage()
        self.has_session = False

    @property
    def turn_id(self) -> str | None:
        return scene.turn_id if (scene := self._launch.request.scene) else None

    @property
    def acts_unasked(self) -> bool:
        return self._launch.has_own_tools and self._cli.native_tools is None

    def can_take(self, request: ModelRequest) -> bool:
        """Whether the request only answers the calls that the CLI is waiting on."""
        first, news = self._launch.request, request.messages[self.mark.seen + 1 :]
        if not (self.run.is_listening and first.scene and request.scene and news):
            return False
        same_mode = first.scene.settings.mode == request.scene.settings.mode
        steered = any(isinstance(message, UserMessage) and not message.hidden for message in news)
        return (
            (first.model, first.system, first.tools) == (request.model, request.system, request.tools)
            and first.scene.turn_id == request.scene.turn_id
            and (same_mode or not self._launch.native)  # the mode decided how its workspace was mounted
            and isinstance(news[0], ToolResults)
            and [result.call_id for result in news[0].results] == list(self._asks)
            and all(isinstance(message, UserMessage) for message in news[1:])
            and not any(ask.is_abandoned for ask in self._asks.values())
            and (self._cli.takes_steers or not steered)
        )

    async def hand_over(self, request: ModelRequest) -> None:
        batch, *later = request.messages[self.mark.seen + 1 :]
        assert isinstance(batch, ToolResults)
        pairs = [(self._asks[result.call_id], result) for result in batch.results]
        self._asks = {}
        self.mark = replace(self.mark, sent=len(request.messages))
        if any(ask.name is None for ask, _ in pairs):  # after a crash, they must count as having run
            await self._reporter.keep(request, self.mark)
        words = users_words(later)
        if self._cli.takes_steers and any(isinstance(one, UserMessage) and not one.hidden for one in later):
            self.run.steer(words)
            await anyio.sleep(_GATHER_SECONDS)  # or it may go on first, and take this up after its answer
        elif words.text:
            self._reporter.notes.append(words.text)
        for ask, result in pairs:
            if self._reporter.notes and (ask.name or result.is_error):  # a hook that allows says nothing
                result = replace(result, text="\n\n".join([result.text, *self._reporter.notes]))
                self._reporter.notes.clear()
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
        usage, total = since(self.run.reader.usage, self._billed), self.run.reader.usage
        self._billed = total
        return usage

    def _call_for(self, ask: Ask) -> ToolCall | None:
        """None if it is answered here."""
        name, arguments = ask.name, ask.arguments
        if name is None:
            scene, tools = self._launch.request.scene, self._cli.native_tools
            if not (scene and tools and self._launch.has_own_tools):
                ask.answer(ToolResult("", "", "Not run: use the tools that agentd lends you.", is_error=True))
                return None
            is_lent = any(
                arguments.get("tool_name") == f"{self._cli.lent_prefix}{one.name}" for one in self.run.lent
            )
            asked = None if is_lent else stand_in_call(tools, arguments, scene.rules.workspace.root)
            if asked and effect_of(*asked) in self._permissions:
                self._permissions.remove(effect_of(*asked))
                asked = None
            if asked is None:
                ask.answer(_ALLOWED)
                return None
            name, arguments = asked
        call = ToolCall(new_id("call"), name, arguments)
        self._asks[call.id] = ask
        return call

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
        self.mark = replace(self.mark, seen=seen, sent=seen, digest=digest, system=system)
        await self._reporter.keep(request, self.mark)
        origin = Origin("cli", self._cli.name, request.model.name.partition("/")[2])
        parts: tuple[Text | ToolCall, ...] = (Text(text), *calls) if text.strip() else tuple(calls)
        return Reply(AssistantMessage(parts, origin), self.unbilled(), stop)

    def _failed(self, error: ModelError) -> ModelError:
        usage = self.unbilled()
        return ModelError(
            error.kind,
            f"{self._cli.name}: {self.run.output.clean(str(error))[:2000]}",
            retry_after=error.retry_after,
            usage=usage if usage.input_tokens or usage.output_tokens else None,
        )
