"""The protocol's methods, once for both clients."""

import os
from abc import ABC, abstractmethod
from typing import Any, Generic, Literal, TypeVar

from agentd.client import _patience
from agentd.client._exchange import Exchange
from agentd.client._wire import Json

R = TypeVar("R")  # a result, or an awaitable of one
S = TypeVar("S")  # an iterator, plain or async


class Methods(ABC, Generic[R, S]):
    def __init__(
        self, socket_path: str | os.PathLike[str] | None = None, *, reconnect: float = _patience.DEFAULT
    ) -> None:
        """Once it has reached a daemon, it waits up to `reconnect` seconds for one that goes away."""
        self._path, self._reconnect = socket_path, _patience.checked(reconnect)
        self._has_connected = False

    @abstractmethod
    def call(self, method: str, **params: Any) -> R:
        """Any method of the protocol. Raises RpcError or Disconnected."""

    @abstractmethod
    def _stream(self, method: str, params: Json) -> S: ...

    def _exchange(self, method: str, params: Json) -> Exchange:
        # Whoever asks for the status wants to know whether a daemon is there now.
        return Exchange(method, params, 0 if method == "daemon/status" else self._reconnect)

    def status(self) -> R:
        return self.call("daemon/status")

    def start(self, prompt: str, cwd: str | os.PathLike[str] = ".", **options: Any) -> R:
        """Returns once the turn is on disk. `options` are those of turn/start."""
        return self.call("turn/start", prompt=prompt, cwd=os.path.abspath(cwd), **options)

    def turn(self, turn_id: str) -> R:
        return self.call("turn/get", turn_id=turn_id)

    def wait(self, turn_id: str) -> R:
        return self.call("turn/wait", turn_id=turn_id)

    def cancel(self, turn_id: str) -> R:
        return self.call("turn/cancel", turn_id=turn_id)

    def steer(self, session_id: str, prompt: str, turn_id: str | None = None) -> R:
        return self.call("session/steer", session_id=session_id, prompt=prompt, turn_id=turn_id)

    def sessions(self, cursor: str | None = None, limit: int | None = None) -> R:
        return self.call("session/list", cursor=cursor, limit=limit)

    def session(self, session_id: str) -> R:
        return self.call("session/get", session_id=session_id)

    def events(self, session_id: str, after: int = 0) -> R:
        return self.call("session/events", session_id=session_id, after=after)

    def approvals(self, session_id: str | None = None) -> R:
        return self.call("approval/list", session_id=session_id)

    def decide(
        self, approval_id: str, decision: Literal["allow", "deny"], message: str = "", **options: Any
    ) -> R:
        """`options` are `scope`, and for a plan `mode`. A question's answer is the message."""
        return self.call(
            "approval/decide", approval_id=approval_id, decision=decision, message=message, **options
        )

    def change_mode(self, session_id: str, mode: str) -> R:
        return self.call("session/mode", session_id=session_id, mode=mode)

    def follow(self, turn_id: str, after: int = 0, *, deltas: bool = True, attend: bool = False) -> S:
        """The turn's events after that seq, its deltas, and last its result."""
        params = {"turn_id": turn_id, "after": after, "deltas": deltas, "attend": attend}
        return self._stream("turn/follow", params)

    def subscribe(self, session_id: str, after: int = 0, *, deltas: bool = True, attend: bool = False) -> S:
        """The session's events after that seq, and its deltas, without end."""
        params = {"session_id": session_id, "after": after, "deltas": deltas, "attend": attend}
        return self._stream("session/subscribe", params)
