"""Prometheus metrics. Counters are this process's; the counts of turns are the whole journal's."""

from collections.abc import Callable, Iterator
from typing import get_args

import anyio
from anyio import to_thread
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4 as _CONTENT_TYPE
from prometheus_client.metrics_core import Metric

from adapters.telemetry import conventions as names
from adapters.telemetry.labels import Label
from adapters.telemetry.span import Span
from ports import events
from ports.errors import StorageError
from ports.journal import Journal
from ports.records import Record
from ports.turns import Status

_CALLS = (0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_WAITS = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86_400)
_RAN = ("ok", "error")
_COUNTING_SECONDS = 2


class PrometheusMetrics:
    def __init__(self, journal: Journal, version: str, dropped: Callable[[], int]) -> None:
        self._journal, self._dropped, self._dropped_so_far = journal, dropped, 0
        self._registry = registry = CollectorRegistry()
        self.models, self._tools = Label(64), Label(256)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"agentd_{name}", about, labels, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"agentd_{name}", about, labels, registry=registry)

        def seconds(name: str, about: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"agentd_{name}_seconds", about, labels, registry=registry, buckets=buckets)

        ProcessCollector(registry=registry)
        gauge("build_info", "Always 1.", "version").labels(version).set(1)
        self._journal_up = gauge("journal_up", "Whether the journal could be read for this scrape.")
        self._sessions = gauge("sessions", "Sessions in the journal.")
        self._open = gauge("open_turns", "Unfinished turns in the journal.", "state")
        self._turns = counter("turns", "Turns that ended.", "status")
        self._turn_time = seconds("turn_duration", "From acceptance to the end.", _WAITS)
        self._steps = counter("steps", "Replies that became a turn's step.")
        self._requests = counter("model_requests", "Attempts at a reply.", "model", "outcome")
        self._request_time = seconds("model_duration", "Of one attempt.", _CALLS, "model")
        self._tokens = counter("tokens", "Input includes cached; output, reasoning.", "model", "type")
        self._cost = counter("cost_usd", "Of the requests whose price is known.", "model")
        self._calls = counter("tool_calls", "Calls that got a result.", "tool", "outcome")
        self._call_time = seconds("tool_duration", "Of the calls that ran.", _CALLS, "tool")
        self._approvals = counter("approvals", "Requests to a person that ended.", "decision")
        self._approval_time = seconds("approval_wait", "Until a request ended.", _WAITS)
        self._judgements = counter("judgements", "Reviews by the judge.", "decision")
        self._compactions = counter("compactions", "Attempts at a summary.", "outcome")
        self._lost = counter("telemetry_dropped", "Spans and events that telemetry had to drop.")
        for status in set(get_args(Status)) - {"parked"}:
            self._turns.labels(status)  # or an alert would miss the first

    def count(self, record: Record) -> None:
        match record.type:
            case events.ModelReplied.type:
                self._steps.inc()
            case events.HistoryCompacted.type:
                self._compactions.labels("ok").inc()
            case events.CompactionFailed.type:
                self._compactions.labels("failed").inc()
            case events.TurnEnded.type if isinstance(ended := record.event, events.TurnEnded):
                self._turns.labels(ended.result.status).inc()

    def measure(self, span: Span) -> None:
        match span.operation:
            case names.TURN:
                self._turn_time.observe(span.seconds)
            case names.CHAT:
                self._measure_request(span)
            case names.TOOL:
                outcome = span.attributes[names.OUTCOME]
                tool = self._tools.of(span.subject, is_real=outcome != "invalid")
                self._calls.labels(tool, outcome).inc()
                if outcome in _RAN:
                    self._call_time.labels(tool).observe(span.seconds)
            case names.APPROVAL:
                self._approvals.labels(span.attributes[names.DECISION]).inc()
                self._approval_time.observe(span.seconds)
            case names.JUDGE:
                self._judgements.labels(span.attributes.get(names.DECISION, span.error)).inc()

    async def render(self) -> tuple[bytes, str]:
        await self._count_turns()
        dropped = self._dropped()
        self._lost.inc(dropped - self._dropped_so_far)
        self._dropped_so_far = dropped
        return await to_thread.run_sync(generate_latest, self), _CONTENT_TYPE

    def collect(self) -> Iterator[Metric]:
        """Less the `_created` series, which double the count. The library's switch is for a whole process."""
        for family in self._registry.collect():
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
            yield family

    def _measure_request(self, span: Span) -> None:
        model = self.models.of(span.subject, is_real=span.error is None)
        self._requests.labels(model, span.error or "ok").inc()
        self._request_time.labels(model).observe(span.seconds)
        if usage := span.usage:
            for kind in ("input", "cached", "output", "reasoning"):
                self._tokens.labels(model, kind).inc(max(getattr(usage, f"{kind}_tokens"), 0))
            if usage.cost_usd is not None:
                self._cost.labels(model).inc(max(usage.cost_usd, 0))

    async def _count_turns(self) -> None:
        """The other figures matter most when the journal fails."""
        try:
            with anyio.fail_after(_COUNTING_SECONDS):
                counts = dict(await self._journal.counts())
        except (StorageError, TimeoutError):
            self._journal_up.set(0)
            self._open.clear()
            return
        self._journal_up.set(1)
        self._sessions.set(counts.pop("sessions"))
        for state, count in counts.items():
            self._open.labels(state).set(count)
