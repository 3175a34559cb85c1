"""Connecting to Temporal."""

import logging
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path

import anyio
import structlog
from anyio import to_thread
from temporalio import runtime
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, TLSConfig
from temporalio.service import RPCError

from ports.cluster import ClusterSettings, TlsSettings
from ports.errors import AgentdError, UsageError
from ports.tables import shown_variable

log = structlog.get_logger()

PATIENCE = timedelta(seconds=5)

_CLIENTS_CERTIFICATE = "set cluster.tls.cert_file and key_file to a certificate that it accepts"
_START_IT = "start it, or correct cluster.temporal"
# The SDK reports most failures to connect as a dump of its core's types. The first match counts.
_CAUSES = (
    (
        "UnknownIssuer|BadSignature",
        "its certificate is not from a trusted authority",
        "set cluster.tls.ca_file to the certificate of the one that signed it",
    ),
    ("NotValidForName", "its certificate is for another name", "set cluster.tls.server_name to that name"),
    (r"InvalidCertificate\((Expired|NotValidYet)", "its certificate is out of date", "renew it"),
    ("InvalidContentType", "it does not speak TLS", "turn that on there, or cluster.tls off here"),
    (r"AlertReceived\(\w*(Certificate|UnknownCA)", "it refused this client", _CLIENTS_CERTIFICATE),
    ("ConnectionRefused", "nothing listens there", _START_IT),
    ("dns error", "its name does not resolve", "correct cluster.temporal"),
    (r"Namespace \S+ is not found", "it has no such namespace", "create it, or correct cluster.namespace"),
    (
        "(?i)Unauthenticated|Permission_?Denied|unauthorized",
        "it refused the credentials",
        "set cluster.api_key_env to a variable with a key for that namespace",
    ),
    ("(?i)timeout|timed ?out|deadline|unreachable", "it does not answer", _START_IT),
)
_HUNG_UP = re.compile("transport error|connection closed|operation was canceled|h2 protocol error")


class TemporalError(AgentdError):
    def __init__(self, settings: ClusterSettings, cause: BaseException) -> None:
        place = f"{settings.temporal} (namespace {settings.namespace})"
        super().__init__(f"cannot use Temporal at {place}: {_explain(settings, cause)}")


def _explain(settings: ClusterSettings, cause: BaseException) -> str:
    status = f"{cause.status.name}: " if isinstance(cause, RPCError) else ""
    said = " ".join(f"{status}{str(cause) or type(cause).__name__}".split())
    for pattern, problem, fix in _CAUSES:
        if re.search(pattern, said):
            return f"{problem}; {fix}"
    if _HUNG_UP.search(said):  # which is all that a client learns of most refusals
        if settings.uses_tls:
            return f"it hung up; if it is running and wants mutual TLS, {_CLIENTS_CERTIFICATE}"
        return "it hung up; if it is running and wants TLS, set cluster.tls.enabled"
    return re.sub(r"(?i)bearer \S+", "[key withheld]", said)[:500]


async def connect(settings: ClusterSettings, environ: Mapping[str, str], *, lazy: bool = False) -> Client:
    """Raises UsageError, or TemporalError. A lazy client connects when it is first used."""
    assert settings.temporal is not None
    key, tls = await to_thread.run_sync(credentials, settings, environ)
    with _explained(settings):
        client = await Client.connect(
            settings.temporal,
            namespace=settings.namespace,
            api_key=key,
            tls=tls,
            lazy=lazy,
            runtime=_runtime(),
        )
    if not lazy:
        await _find_namespace(client, settings)
    return client


async def warn_if_unusable(client: Client, settings: ClusterSettings) -> None:
    """So that a front door's mistake shows before its first turn."""
    try:
        await _find_namespace(client, settings)
    except TemporalError as error:
        log.warning("turns will wait for Temporal", reason=str(error))


async def _find_namespace(client: Client, settings: ClusterSettings) -> None:
    request = DescribeNamespaceRequest(namespace=settings.namespace)
    with _explained(settings):
        await client.workflow_service.describe_namespace(request)


@contextmanager
def _explained(settings: ClusterSettings) -> Iterator[None]:
    try:
        with anyio.fail_after(PATIENCE.total_seconds()):  # a call's own timeout leaves out connecting
            yield
    except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
        raise TemporalError(settings, error) from error


def credentials(settings: ClusterSettings, environ: Mapping[str, str]) -> tuple[str | None, TLSConfig | bool]:
    """The API key, and the TLS. Blocks. Raises UsageError."""
    key = None
    if name := settings.api_key_env:
        if not (key := environ.get(name, "").strip()):
            raise UsageError(
                f"cluster.api_key_env names {shown_variable(name)}, which is not set; "
                "export it, or load it as a systemd credential"
            )
        if not (key.isascii() and key.isprintable()):  # the SDK would silently send none
            raise UsageError(f"{name} holds a line break or another odd character; set it to the key alone")
    return key, _tls(settings.tls) if settings.uses_tls else False


def _tls(settings: TlsSettings) -> TLSConfig:
    """The files are tried here, since the SDK takes a bad one for the server's fault."""
    authority, certificate, key = (_read(settings, name) for name in ("ca_file", "cert_file", "key_file"))
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if settings.ca_file:
            trial.load_verify_locations(settings.ca_file)
    except OSError:
        raise UsageError(f"cluster.tls.ca_file: {settings.ca_file} should hold PEM certificates") from None
    try:
        if settings.cert_file:
            trial.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError:
        raise UsageError(
            "cluster.tls.cert_file and key_file should be a PEM certificate and its own key, unencrypted"
        ) from None
    return TLSConfig(authority, settings.server_name, certificate, key)


def _read(settings: TlsSettings, key: str) -> bytes | None:
    path = getattr(settings, key)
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
