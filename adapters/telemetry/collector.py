"""Where spans go, from the config and the standard variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias
from urllib.parse import unquote

import structlog

from ports.errors import UsageError
from ports.telemetry import TelemetrySettings, otlp_variable

log = structlog.get_logger()

Delivery: TypeAlias = Literal["taken", "away", "lost"]

_HEADER = re.compile(r"\s*([A-Za-z0-9!#$%&'*+.^_`|~-]+)\s*=\s*([ -~]*?)\s*")


@dataclass(frozen=True, slots=True)
class Collector:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    service_name: str | None
    version: str


def collector_for(settings: TelemetrySettings, environ: Mapping[str, str], version: str) -> Collector | None:
    """Raises UsageError only if the config names it. Variables may be meant for other programs."""
    try:
        url = settings.traces_url(environ)
        return Collector(url, _headers(environ), settings.service_name, version) if url else None
    except UsageError as error:
        if settings.endpoint:
            raise
        log.warning("traces are off", reason=str(error))
        return None


def _headers(environ: Mapping[str, str]) -> dict[str, str]:
    """Checked here, since the libraries would log a bad one with its value."""
    variable, text = otlp_variable(environ, "HEADERS")
    pairs = [_HEADER.fullmatch(unquote(pair)) for pair in text.split(",") if pair.strip()]
    if not all(pairs):
        raise UsageError(f"{variable} must look like name=value,name=value, in printable ASCII")
    return {pair[1]: pair[2] for pair in pairs if pair}
