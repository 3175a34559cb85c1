"""A session's mode. The daemon can store one only once the session has had a turn."""

from contextlib import suppress

from acp import RequestError, schema

from agentd.bridges.backend import Backend
from agentd.client import RpcError
from agentd.client._wire import Json

_DESCRIBED = {
    "readonly": ("Read only", "Reads, and changes nothing"),
    "plan": ("Plan", "Reads, and then asks you to approve its plan"),
    "standard": ("Standard", "Asks before it changes anything that no rule allows"),
    "auto": ("Auto", "Asks only where a rule says so"),
    "auto-with-judge": ("Auto with judge", "A model decides in your place"),
}


class Modes:
    def __init__(self, backend: Backend, session_id: str, defaults: Json) -> None:
        self._backend, self._session_id, self._defaults = backend, session_id, defaults
        self.permitted: list[str] = []
        self.current = ""
        self._stored: str | None = None  # as last seen
        self._is_chosen = bool(defaults["mode"])

    async def discover(self) -> None:
        """Raises RpcError if no turn could start with these settings."""
        situation = {name: self._defaults.get(name) for name in ("cwd", "agent", "model", "assume")}
        choices = await self._backend.call(
            "daemon/choices", **situation, **self.params(self._defaults["mode"])
        )
        self.current = choices["mode"]
        self.permitted[:] = [mode for mode in _DESCRIBED if mode in choices["modes"]]

    def state(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=m, name=_DESCRIBED[m][0], description=_DESCRIBED[m][1])
            for m in self.permitted
        ]
        return schema.SessionModeState(current_mode_id=self.current, available_modes=modes)

    def params(self, mode: str | None) -> Json:
        return {"mode": mode, "approver": None if mode == "auto-with-judge" else self._defaults["approver"]}

    async def choose(self, mode: str) -> None:
        if mode not in self.permitted:
            raise RequestError(
                -32602, f"mode {mode} is not permitted; choose from {', '.join(self.permitted)}"
            )
        try:
            await self._backend.change_mode(self._session_id, mode)
            self._stored = mode
        except RpcError as refusal:
            if refusal.kind != "not_found":
                raise
        self.take(mode)

    def take(self, mode: str) -> bool:
        """Whether that is a change."""
        before, self.current, self._is_chosen = self.current, mode, True
        return mode != before

    def take_stored(self, mode: str | None) -> bool:
        """One that was set elsewhere, as by `agentd mode`, stands. Returns whether that is a change."""
        before, self._stored = self._stored, mode
        return mode is not None and mode != before and self.take(mode)

    async def store(self) -> None:
        """For the running turn, and for whoever loads the session. Each prompt names the mode anyway."""
        if self._is_chosen and (mode := self.current) != self._stored:
            with suppress(RpcError, ConnectionError):
                await self._backend.change_mode(self._session_id, mode)
                self._stored = mode
