"""Connecting to Temporal."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from anyio import to_thread
from temporalio import runtime
from temporalio.client import Client, TLSConfig

from ports.cluster import ClusterSettings, TlsSettings
from ports.errors import AgentdError, UsageError


class TemporalError(AgentdError):
    def __init__(self, settings: ClusterSettings, cause: BaseException) -> None:
        said = " ".join(str(cause).split())[:500]
        super().__init__(
            f"cannot use Temporal at {settings.temporal} (namespace {settings.namespace}): {said}"
        )


async def connect(settings: ClusterSettings, environ: Mapping[str, str], *, lazy: bool = False) -> Client:
    """Raises UsageError, or TemporalError. A lazy client connects when it is first used."""
    assert settings.temporal is not None
    key = environ.get(settings.api_key_env, "").strip() if settings.api_key_env else None
    if key == "":
        raise UsageError(f"cluster.api_key_env names {settings.api_key_env}, which is not set")
    tls = await to_thread.run_sync(_tls, settings.tls, key is not None)
    try:
        return await Client.connect(
            settings.temporal,
            namespace=settings.namespace,
            api_key=key,
            tls=tls,
            lazy=lazy,
            runtime=_runtime(),
        )
    except (RuntimeError, ValueError) as error:
        raise TemporalError(settings, error) from error


def _tls(settings: TlsSettings, has_key: bool) -> TLSConfig | bool:
    has_options = any((settings.ca_file, settings.cert_file, settings.key_file, settings.server_name))
    if settings.enabled is False and has_options:
        raise UsageError("cluster.tls.enabled is false, so its other keys would be ignored; remove one")
    if bool(settings.cert_file) != bool(settings.key_file):
        raise UsageError("cluster.tls.cert_file and cluster.tls.key_file go together; set both, or neither")
    if not has_options:
        return has_key if settings.enabled is None else settings.enabled
    return TLSConfig(
        server_root_ca_cert=_read("ca_file", settings.ca_file),
        domain=settings.server_name,
        client_cert=_read("cert_file", settings.cert_file),
        client_private_key=_read("key_file", settings.key_file),
    )


def _read(key: str, path: str | None) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise UsageError(f"cluster.tls.{key}: cannot read {path}: {error.strerror}") from None


@cache
def _runtime() -> runtime.Runtime:
    """The SDK's core would otherwise write to stderr in a format of its own."""
    logs = runtime.LoggingConfig(
        runtime.TelemetryFilter(core_level="WARN", other_level="ERROR"),
        runtime.LogForwardingConfig(logging.getLogger("temporalio.core")),
    )
    return runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs))
