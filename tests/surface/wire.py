"""What programs send and receive, and what is stored."""

import ast
import inspect

from adapters.telemetry.metrics import PrometheusMetrics
from agentd.http import routes, wire
from agentd.rpc import protocol
from ports.records import EVENT_TYPES
from ports.turns import Result
from ports.usage import Usage
from tests.surface.facts import line
from tests.surface.shapes import SHARED, shape


def socket():
    yield line("protocol", map(str, range(1, protocol.PROTOCOL_VERSION + 1)))
    for name, signature in protocol.METHODS.items():
        yield from shape(f"{name} params", signature.params, "input")
        yield from shape(f"{name} result", signature.result, "output")
    for name, kind in protocol.NOTIFICATIONS.items():
        yield from shape(f"notification {name}", kind, "output")
    named = (*vars(protocol).values(), *protocol.SERVICE_ERRORS.values())
    for error in {one for one in named if isinstance(one, protocol.ErrorKind)}:
        yield line(f"error {error.name}", [str(error.code), *["retryable"] * error.retryable], output=True)


def result():
    for kind in (Result, Usage):
        yield from shape(SHARED[kind], kind, "stored")


def events():
    for kind in SHARED.keys() - {Result, Usage}:
        yield from shape(SHARED[kind], kind, "stored")
    for name, kind in EVENT_TYPES.items():
        yield line(f"{name} version", map(str, range(1, kind.version + 1)))
        yield from shape(f"{name} data", kind, "stored")


def http():
    paths = [(method, f"{routes._EXECUTIONS}ID{action}") for action, method in routes._ACTIONS.items()]
    for node in ast.walk(ast.parse(inspect.getsource(routes))):  # the others are compared in place
        match node:
            case ast.Tuple([ast.Constant("GET" | "POST" as method), ast.Constant(path)]):
                paths.append((method, path))
    for method, path in paths:
        for whole in [path] if path.startswith("/") else [f"/{prefix}/{path}" for prefix in wire.PROTOCOLS]:
            yield line(f"route {whole}", [method])
    for code, status in wire._STATUSES.items():
        yield line(f"error {code}", [str(status)], output=True)
    yield line("outcome errorCode", (f'"{code}"' for code in wire._FAILURES), output=True)
    start = shape("body start", wire.Start, "input")
    yield from (one for one in start if ".traceparent:" not in one)  # which comes as a header
    yield from shape("body checkpoint", wire.Checkpoint, "stored")
    yield from shape("body event", wire.Event, "output")
    yield from shape("body outcome", wire.Outcome, "output")


def metrics():
    for metric in PrometheusMetrics(None, "", lambda: 0)._registry._collector_to_names:
        if hasattr(metric, "_labelnames"):  # the process's own are the library's
            name = metric._name + "_total" * (metric._type == "counter")
            yield line(name, [metric._type], output=True)
            yield from (line(f"{name} {label}", ["label"], output=True) for label in metric._labelnames)
