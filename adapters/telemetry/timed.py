"""Spans for model calls and judgements. The journal does not say when these began."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal

import anyio

from adapters.telemetry import conventions as names
from adapters.telemetry.span import Attributes, Span
from ports.errors import AgentdError
from ports.journal import Journal
from ports.judge import Case, Judge, Judgement
from ports.model import Model, ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.model_choice import ModelChoice
from ports.tracing import ONWARD, Onward, Trace


@dataclass(frozen=True, slots=True)
class Place:
    session_id: str
    turn_id: str
    judgement: tuple[str, ...] = ()  # the names of its span, while one is being made


# A judge is told nothing of the turn, nor is the model that writes a summary. But they are called in the task
# that runs the turn, and that is also the task that stores its events.
PLACE: ContextVar[Place | None] = ContextVar("place", default=None)


@dataclass(frozen=True, slots=True)
class Stopwatch:
    journal: Journal
    on_span: Callable[[Span], None]

    async def trace_of(self, place: Place | None) -> Trace | None:
        with suppress(AgentdError):
            return (await self.journal.settings_of(place.turn_id)).trace if place else None
        return None

    @contextmanager
    def span(self, operation: str, subject: str, place: Place | None, trace: Trace | None) -> Iterator[Span]:
        place = place or Place("", "")
        own, parent = (place.turn_id, secrets.token_hex(8)), place.judgement or (place.turn_id,)
        attributes: Attributes = {names.SESSION: place.session_id, names.TURN_ID: place.turn_id}
        span, began = (
            Span(operation, subject, trace, own, parent, time.time(), 0, attributes),
            time.monotonic(),
        )
        try:
            yield span
        except ModelError as error:
            span.error, span.usage = error.kind, error.usage
            raise
        except BaseException as error:
            span.error = "cancelled" if isinstance(error, anyio.get_cancelled_exc_class()) else "internal"
            raise
        finally:
            span.end = span.start + time.monotonic() - began
            self.on_span(span)


@dataclass(frozen=True, slots=True)
class TimedModel:
    model: Model
    stopwatch: Stopwatch
    trace_hosts: tuple[str, ...]

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        return await self.model.describe(name, cwd)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        place: Place | None
        if scene := request.scene:
            place, trace, purpose = Place(scene.session_id, scene.turn_id), scene.settings.trace, "step"
        else:
            place = PLACE.get()
            trace = await self.stopwatch.trace_of(place)
            purpose = "judge" if place and place.judgement else "aside"
        with self.stopwatch.span(names.CHAT, request.model.name, place, trace) as span:
            span.attributes |= {**names.of_model(request.model.name), names.PURPOSE: purpose}

            def noting_first(kind: Literal["text", "reasoning"], text: str) -> None:
                if names.FIRST_CHUNK not in span.attributes:
                    span.attributes[names.FIRST_CHUNK] = time.time() - span.start
                on_delta(kind, text)

            token = ONWARD.set(Onward(trace.traceparent(*span.names), self.trace_hosts) if trace else None)
            try:
                reply = await self.model.reply(request, noting_first)
            finally:
                ONWARD.reset(token)
            span.usage, span.attributes[names.FINISH_REASONS] = reply.usage, (_finish_reason(reply),)
            return reply


@dataclass(frozen=True, slots=True)
class TimedJudge:
    judge: Judge
    stopwatch: Stopwatch

    async def review(self, case: Case, model: ModelChoice) -> Judgement:
        place = PLACE.get()
        with self.stopwatch.span(names.JUDGE, case.tool, place, await self.stopwatch.trace_of(place)) as span:
            span.attributes[names.TOOL_NAME] = case.tool
            token = PLACE.set(place and replace(place, judgement=span.names))
            try:
                judgement = await self.judge.review(case, model)
            finally:
                PLACE.reset(token)
            span.attributes[names.DECISION] = judgement.decision
            span.error = "undecided" if judgement.decision == "undecided" else None
            return judgement


def _finish_reason(reply: Reply) -> str:
    if reply.message.calls:
        return "tool_call"
    return {"end": "stop", "length": "length", "refusal": "content_filter"}[reply.stop]
