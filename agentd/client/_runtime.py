"""A client of the Runtime Interface, for agentd or any other host."""

import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from agentd.client._runtime_wire import Endpoint, HostError, ProtocolError
from agentd.client._wire import Disconnected, Json

_ACTIVE = ("ACCEPTED", "RUNNING")
_PAUSE = 0.1  # seconds between polls, and between tries to reconnect


class RuntimeClient:
    """Results are the protocol's JSON objects, as dicts. Each call has a connection of its own."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        version: str = "v1",
        timeout: float = 30,
        patience: float = 60,
    ) -> None:
        """`timeout` bounds each silence, and `patience` how long `follow` tries to reconnect, in seconds."""
        self._endpoint, self._patience = Endpoint(url, token, version, timeout), patience

    def health(self) -> Json:
        return self._endpoint.call("/health")

    def start(
        self,
        goal: str,
        *,
        execution_id: str | None = None,
        agent: str = "default",
        input: Any = None,
        capabilities: Mapping[str, Any] | None = None,
        traceparent: str | None = None,
    ) -> Json:
        """What `capabilities` leaves out is not granted. With an id of your own, this is safe to repeat."""
        body = {
            "executionId": str(uuid.uuid4()) if execution_id is None else execution_id,
            "agentVersionRef": agent,
            "goal": goal,
            "input": input,
            "capabilities": {"tools": [], "models": [], "memory": [], "secrets": [], **(capabilities or {})},
        }
        headers = {"traceparent": traceparent} if traceparent else None
        return self._endpoint.call("/executions:start", body, headers)

    def run(self, goal: str, **options: Any) -> Json:
        """Start an execution and return its result."""
        return self.wait(self.start(goal, **options)["executionId"])

    def stop(self, execution_id: str) -> Json:
        return self._endpoint.call(_path(execution_id, ":stop"), {})

    def checkpoint(self, execution_id: str) -> Json:
        """What `restore` takes."""
        checkpoint: Json = self._endpoint.call(_path(execution_id, ":checkpoint"), {})["checkpoint"]
        return checkpoint

    def restore(self, execution_id: str, checkpoint: Json) -> Json:
        body = {"executionId": execution_id, "checkpoint": checkpoint}
        return self._endpoint.call(_path(execution_id, ":restore"), body)

    def events(self, execution_id: str, after: int = 0) -> Json:
        """One page."""
        return self._endpoint.call(_path(execution_id, f"/events?after={after:d}"))

    def result(self, execution_id: str) -> Json:
        """While it is active, only its id and status."""
        return self._endpoint.call(_path(execution_id, "/result"))

    def wait(self, execution_id: str) -> Json:
        return deque(self.follow(execution_id), maxlen=1)[0]

    def follow(self, execution_id: str, after: int = 0) -> Iterator[Json]:
        """Each event after that sequence, once, and last the result. It outlasts a restart of the host."""
        source, lost_at = self._streamed, None
        while True:
            try:
                for kind, item in source(execution_id, after):
                    lost_at = None
                    if kind == "result":
                        yield item
                        return
                    if kind == "event":
                        if item.get("sequence") != (after := after + 1):
                            raise ProtocolError(f"event {item.get('sequence')!r} came in place of {after}")
                        yield item
                raise Disconnected("the stream closed without a result")
            except HostError as error:
                if error.code != "ROUTE_NOT_FOUND" or source == self._polled:
                    raise
                source = self._polled
            except Disconnected:
                lost_at = lost_at or time.monotonic()
                if time.monotonic() - lost_at >= self._patience:
                    raise
                time.sleep(_PAUSE)

    def _streamed(self, execution_id: str, after: int) -> Iterator[tuple[str, Json]]:
        return self._endpoint.frames(_path(execution_id, f"/events/stream?after={after:d}"))

    def _polled(self, execution_id: str, after: int) -> Iterator[tuple[str, Json]]:
        while True:
            result = self.result(execution_id)  # first, so that no event can follow a result
            while (page := self.events(execution_id, after))["events"]:
                yield from (("event", event) for event in page["events"])
                after = page["nextAfter"]
            yield "" if result["status"] in _ACTIVE else "result", result
            time.sleep(_PAUSE)


def _path(execution_id: str, action: str) -> str:
    return f"/executions/{quote(execution_id, safe='')}{action}"
