"""Spans onto the wire, through the OpenTelemetry SDK. All of it blocks, and so does importing it."""

from collections.abc import Sequence
from typing import Any

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from adapters.common.proxies import bypasses_proxy
from adapters.common.sdk_logs import allow_hushing, hushed
from adapters.telemetry import conventions as names
from adapters.telemetry.collector import Collector, Delivery
from adapters.telemetry.span import Span
from ports.tracing import Trace

allow_hushing("opentelemetry.util.re")  # it reads the headers' variable too, and quotes what it dislikes


class _Session(requests.Session):
    """Keeps the SDK from waiting for a collector that is away, which would hold up every run's exit."""

    was_away = False
    is_direct = False

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        if self.is_direct:  # and not trust_env, which would drop the environment's certificates too
            options["proxies"] = dict.fromkeys(("http", "https", "all"), "")
        options["auth"] = _without_netrc
        options["verify"] = self.verify  # or REQUESTS_CA_BUNDLE would beat OTEL_EXPORTER_OTLP_CERTIFICATE
        try:
            response = super().request(*arguments, **options)
        except requests.ConnectionError as error:
            self.was_away = True
            cause: BaseException = error
            while cause.__context__:  # the outer ones quote the URL
                cause = cause.__context__
            raise RuntimeError(f"the collector cannot be reached: {cause}") from None
        if 300 <= response.status_code < 400:  # the SDK would take it for a delivery
            raise RuntimeError(
                "the collector answered with a redirect; set its endpoint to the final address"
            )
        return response


def _without_netrc(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Given no `auth`, requests lets ~/.netrc replace the Authorization header."""
    return request


class Exporter:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self._session = _Session()
        self._session.is_direct = bypasses_proxy(collector.url)
        with hushed():
            self._exporter = OTLPSpanExporter(collector.url, headers=collector.headers, session=self._session)
        self._scope = InstrumentationScope("agentd", collector.version)
        found = Resource.create({names.SERVICE_VERSION: collector.version})
        name = str(found.attributes[names.SERVICE_NAME])
        name = collector.service_name or ("agentd" if name.startswith("unknown_service") else name)
        self._resource = found.merge(Resource({names.SERVICE_NAME: name}))

    def send(self, spans: Sequence[Span]) -> Delivery:
        batch = [self._readable(span, span.trace) for span in spans if span.trace]
        self._session.was_away = False
        if self._exporter.export(batch) is SpanExportResult.SUCCESS:
            return "taken"
        return "away" if self._session.was_away else "lost"

    def close(self) -> None:
        """Does not block. A `send` that is waiting to try again gives up."""
        self._exporter.shutdown()  # type: ignore[no-untyped-call]

    def _readable(self, span: Span, trace: Trace) -> ReadableSpan:
        attributes = {**span.attributes, **span.content, names.ERROR_TYPE: span.error}
        attributes |= names.of_usage(span.usage) if span.usage else {}
        if span.operation in names.GEN_AI_OPERATIONS:
            attributes[names.OPERATION] = span.operation
        is_chat = span.operation == names.CHAT
        parent = trace.span_id(*span.parent) if span.parent else trace.parent
        return ReadableSpan(
            f"{span.operation} {attributes[names.MODEL] if is_chat else span.subject}",
            _context(trace, trace.span_id(*span.names), is_remote=False),
            _context(trace, parent, is_remote=not span.parent) if parent else None,
            self._resource,
            {key: value for key, value in attributes.items() if value is not None},
            [Event(name, timestamp=_nanoseconds(at)) for name, at in span.marks],
            kind=SpanKind.CLIENT if is_chat else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR, span.message) if span.error else Status(),
            start_time=_nanoseconds(span.start),
            end_time=_nanoseconds(span.start + span.seconds),
            instrumentation_scope=self._scope,
        )


def _context(trace: Trace, span_id: str, *, is_remote: bool) -> SpanContext:
    return SpanContext(int(trace.trace_id, 16), int(span_id, 16), is_remote, TraceFlags(int(trace.flags, 16)))


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
