"""Which model requests carry the turn's trace."""

from adapters.common.proxies import is_loopback
from adapters.models.provider import Provider
from ports.model import ModelRequest
from ports.tracing import ONWARD, Onward


def trace_headers(provider: Provider, request: ModelRequest) -> dict[str, str]:
    """Only for the operator's own hosts. A vendor could use the id to link requests, and records no span."""
    onward, scene = ONWARD.get(), request.scene
    if onward is None and scene and scene.settings.trace:
        onward = Onward(scene.settings.trace.traceparent(scene.turn_id))
    if onward and (provider.host in onward.hosts or is_loopback(provider.host)):
        return {"traceparent": onward.traceparent}
    return {}
