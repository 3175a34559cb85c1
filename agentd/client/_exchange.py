"""One request, over as many connections as it takes: what to send again, and when. It does no I/O."""

import os
import time

from agentd.client._patience import Patience
from agentd.client._wire import Disconnected, Json, RpcError

_WAITING = ("turn/wait", "turn/follow", "session/subscribe")
# Sending one of these twice does no more than sending it once. Any other is never sent again.
_REPEATABLE = (
    *_WAITING,
    "daemon/status",
    "daemon/choices",
    "daemon/machine",
    "console/list",
    "turn/start",
    "turn/get",
    "turn/cancel",
    "session/list",
    "session/get",
    "session/events",
    "approval/list",
    "approval/get",
    "approval/decide",
    "policy/explain",
    "schedule/list",
    "turn/trace",
    "usage/report",
    "workspace/inspect",
    "workspace/trace",
    "rewind/list",
    "rewind/preview",
    "agent/list",
    "agent/inspect",
    "agent/render_prompt",
    "agent/read_session",
    "agent/read_memory",
    "scratchpad/read",
    "scratchpad/list",
    "scratchpad/search",
    "prompt/show",
)


class Exchange:
    def __init__(self, method: str, params: Json, reconnect: float) -> None:
        self.patience = Patience(reconnect)
        self.sent = False
        self.answer: Json = {}  # the first
        self.is_new: bool | None = None  # for turn/start: no turn had this id before it was sent
        self._method, self._params = method, dict(params)
        self._repeated = False
        self._reached_at: float | None = None
        if method == "turn/start" and params.get("turn_id") is None:
            self._params["turn_id"], self.is_new = f"turn_{os.urandom(10).hex()}", True

    @property
    def turn_id(self) -> str:
        turn_id: str = self._params["turn_id"]
        return turn_id

    @property
    def is_in_doubt(self) -> bool:
        """Whether a try that got no answer may have taken effect."""
        return self.sent and self.patience.is_running

    @property
    def needs_lookup(self) -> bool:
        """Only by asking first can a start tell its own lost attempt from an earlier turn of that id."""
        unanswered_start = self._method == "turn/start" and not self.answer
        return unanswered_start and self.patience.seconds > 0 and (self.sent or self.is_new is None)

    def take_lookup(self, refusal: RpcError | None) -> None:
        """What turn/get said. An id that it finds malformed is left for turn/start to refuse."""
        if refusal and refusal.kind not in ("not_found", "usage"):
            raise refusal
        if not self.sent:
            self.is_new = refusal is not None
        elif refusal is None:  # it is accepted, whatever the next daemon's settings are
            self._params.pop("assume", None)

    def reached(self) -> None:
        self._reached_at = time.monotonic()

    def request(self) -> tuple[str, Json]:
        """What to send now."""
        self._repeated, self.sent = self.sent, True
        return self._method, self._params

    def take_answer(self, answer: Json) -> None:
        if self.answer:
            return
        self.answer = answer
        if self._method == "turn/start":
            if self._repeated and self.is_new:
                answer["replayed"] = False
            self._method = "turn/follow"
            self._params = {name: self._params.get(name) for name in ("turn_id", "deltas", "attend")}

    def take_item(self, item: Json) -> None:
        self.patience.refill()
        if "seq" in item:
            self._params["after"] = item["seq"]

    def pause_after(self, error: ConnectionError | RpcError) -> float:
        """Seconds until the next try. Raises if there is to be none."""
        refused = isinstance(error, RpcError)
        waiting = self._method in _WAITING or self._params.get("until_unparked")
        if isinstance(error, RpcError) and not (error.retryable and (waiting or self.patience.is_running)):
            raise error
        if self.sent and self._method not in _REPEATABLE:
            if refused:
                raise error
            raise Disconnected(f"the daemon went away, and {self._method} may or may not have taken effect")
        reached_at, self._reached_at = self._reached_at, None
        # A new outage gets new patience. An error that comes straight back is still the old one.
        if waiting and reached_at and (not refused or time.monotonic() - reached_at > self.patience.seconds):
            self.patience.refill()
        if (pause := self.patience.next_pause()) is not None:
            return pause
        if refused or not (self.sent and self.patience.seconds):
            raise error
        raise Disconnected(f"the daemon went away, and was not back within {self.patience.seconds:g} s")
