"""The metrics port, and the `[telemetry]` table."""

import functools
import importlib.util
import os
from collections.abc import Mapping
from typing import Annotated, Protocol
from urllib.parse import urlsplit

from pydantic import Field, PositiveFloat, StringConstraints

from ports.errors import UsageError, extra_needed
from ports.tables import Table

_TRACES_PATH = "/v1/traces"
_Host = Annotated[str, StringConstraints(pattern=r"^([\w.-]+|[0-9A-Fa-f:]+)$", to_lower=True)]


class TelemetrySettings(Table):
    endpoint: str | None = None  # "" turns traces off, whatever the variables say
    service_name: Annotated[str, Field(min_length=1)] | None = None
    content: bool = False
    trace_hosts: tuple[_Host, ...] = ()
    flush_timeout: PositiveFloat = 3

    @property
    def exports(self) -> bool:
        try:
            return self.traces_url(os.environ) is not None
        except UsageError:
            return False

    def traces_url(self, environ: Mapping[str, str]) -> str | None:
        """Where spans go, if anywhere. Raises UsageError if they cannot."""
        if self.endpoint == "" or environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
            return None
        source, url = ("telemetry.endpoint", self.endpoint) if self.endpoint else _from_variables(environ)
        if not url:
            return None
        if not is_http_url(url):
            raise UsageError(
                f"{source} must be an http or https URL with no password, like http://localhost:4318"
            )
        if not _has_exporter():
            raise extra_needed("otel", source)
        parts = urlsplit(url)
        if "TRACES" in source or parts.path.endswith(_TRACES_PATH):
            return url
        return parts._replace(path=parts.path.rstrip("/") + _TRACES_PATH).geturl()


class Metrics(Protocol):
    async def render(self) -> tuple[bytes, str]:
        """Prometheus' text format, and its content type."""


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and parts.username is None
    except ValueError:
        return False
    return usable and bool(parts.hostname) and url.isprintable() and " " not in url


def otlp_variable(environ: Mapping[str, str], suffix: str) -> tuple[str, str]:
    """The name and value of the standard variable for traces, or else of the one for all signals."""
    own, shared = f"OTEL_EXPORTER_OTLP_TRACES_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}"
    name = own if environ.get(own, "").strip() else shared
    return name, environ.get(name, "").strip()


def _from_variables(environ: Mapping[str, str]) -> tuple[str, str]:
    source, url = otlp_variable(environ, "ENDPOINT")
    if "otlp" not in (environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower():
        return source, ""
    name, protocol = otlp_variable(environ, "PROTOCOL")
    if url and protocol.lower() == "grpc":
        raise UsageError(f"{name} asks for gRPC; set telemetry.endpoint to the collector's OTLP/HTTP address")
    return source, url


@functools.cache
def _has_exporter() -> bool:
    try:
        return importlib.util.find_spec("opentelemetry.exporter.otlp.proto.http") is not None
    except ModuleNotFoundError:
        return False
