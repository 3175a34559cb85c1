"""One run, as the loop sees it: steps that each end with calls or with the answer."""

import math

import anyio
from msgspec.structs import replace

from adapters.vendors.asks import Asks
from adapters.vendors.bookmark import Bookmark, Digest, digest_of
from adapters.vendors.channel import Ask
from adapters.vendors.reader import CallEnded, Delta, since
from adapters.vendors.reporter import Reporter
from adapters.vendors.retelling import unused_permissions, users_words
from adapters.vendors.run import Run
from ports.activity import Activity
from ports.messages import AssistantMessage, Origin, Text, ToolCall, ToolResults, UserMessage
from ports.model import ModelError, ModelRequest, OnDelta, Reply, StopReason
from ports.usage import Usage
from ports.vendors import VendorSettings

_GATHER_SECONDS = 0.05  # for calls that are made together, and for the text that came just before them
_SESSION_SECONDS = 5  # a first call can overtake the session's id, which a parked turn needs to resume


class Dialogue:
    def __init__(self, run: Run, mark: Bookmark) -> None:
        self.run, self.mark = run, mark
        self._launch, self._cli = run.launch, run.launch.backend.cli
        self._reporter, self._digest = Reporter(self._cli), Digest()
        self._asks = Asks(self._launch, unused_permissions(self._launch.request.messages, mark))
        self._steers: list[str] = []  # that came during this run
        self._billed = Usage()
        self._gated = 0  # calls that have met the gate, and not yet ended
        self.has_session = False

    @property
    def turn_id(self) -> str | None:
        return scene.turn_id if (scene := self._launch.request.scene) else None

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
            and self._asks.await_exactly(news[0].results)
            and all(isinstance(message, UserMessage) for message in news[1:])
            and (self._cli.takes_steers or not users_words(news).images)
        )

    async def hand_over(self, request: ModelRequest) -> None:
        batch, *later = request.messages[self.mark.seen + 1 :]
        assert isinstance(batch, ToolResults)
        self.mark = replace(self.mark, sent=len(request.messages))
        if self._asks.include_a_hook:  # after a crash, those calls must count as having run
            await self._reporter.keep(request, self.mark)
        said = [message for message in later if isinstance(message, UserMessage)]
        if steers := [message for message in said if not message.hidden]:
            words = users_words(steers)
            self._steers.append(words.text)
            self.run.steer(words)
            await anyio.sleep(_GATHER_SECONDS)  # or it may go on, and take this up after its answer
        self._asks.answer(batch.results, [message.text for message in said if message.hidden])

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
                if call := self._asks.call_for(happening):
                    calls.append(call)
                    self._gated += 1
            elif isinstance(happening, CallEnded):
                await self._count_call(request, is_alone=not calls)
            elif happening.kind == "session":
                await self._enter(request, happening.text)
            elif not (happening.kind == "refusal" and self._asks.explain_a_refusal()):
                await self._reporter.tell(request, happening)
                if happening.kind == "tool_result" and not self.run.reader.marks_calls:
                    await self._count_call(request, is_alone=not calls)
            if calls:
                wait = _GATHER_SECONDS if self.mark.session else _SESSION_SECONDS
                gathered = min(gathered, anyio.current_time() + wait)

    def unbilled(self) -> Usage:
        billed, self._billed = self._billed, self.run.reader.usage
        return since(self._billed, billed)

    async def _count_call(self, request: ModelRequest, *, is_alone: bool) -> None:
        """One that never met the gate is a step too, or the CLI could loop beyond the turn's limits."""
        if self._gated:
            self._gated -= 1
        elif is_alone and request.report:
            cost = self._billed.cost_usd  # stays for a reply, since only those reach the daily caps
            tokens = replace(self.unbilled(), cost_usd=None)
            self._billed = replace(self._billed, cost_usd=cost)
            await request.report(Activity("step", usage=tokens), None)

    async def _enter(self, request: ModelRequest, session: str) -> None:
        if self._launch.resume not in (None, session):
            raise self._failed(ModelError("unavailable", "session not found, so it began an empty one"))
        self.has_session = True
        uncounted = self.mark.uncounted or self.turn_id or ""
        self.mark = replace(self.mark, session=session, sent=len(request.messages), uncounted=uncounted)
        await self._reporter.keep(request, self.mark)

    async def _conclude(self, request: ModelRequest) -> Reply:
        verdict, reader = self.run.verdict, self.run.reader
        answer = self.run.output.clean(verdict) if isinstance(verdict, str) else ""
        await self._reporter.tell_text(request, but=answer)
        if reader.accumulated:
            self.mark = replace(self.mark, counted=reader.accumulated, uncounted="")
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
        unread = tuple(self._steers[max(len(self._steers) - self.run.reader.unread, 0) :])
        self.mark = replace(self.mark, seen=seen, sent=seen, digest=digest, system=system, queued=unread)
        await self._reporter.keep(request, self.mark)
        origin = Origin("cli", self._cli.name, request.model.name.partition("/")[2])
        parts: tuple[Text | ToolCall, ...] = (Text(text), *calls) if text.strip() else tuple(calls)
        return Reply(AssistantMessage(parts, origin), self.unbilled(), stop)

    def _failed(self, error: ModelError) -> ModelError:
        message = f"{self._cli.name}: {self.run.output.clean(str(error))[:2000]}"
        return ModelError(error.kind, message, retry_after=error.retry_after)
