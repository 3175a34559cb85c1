"""The model port, for names of the form `runtime/FOLDER`."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from adapters.models.pricing import find_price
from adapters.models.remote_model import RemoteModel
from adapters.models.runtime.target import target_for
from adapters.models.transports.pool import TransportPool
from ports.errors import UsageError
from ports.model import ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.model_choice import Effort, ModelChoice
from ports.runtimes import Runtime, Runtimes

_MOST_REMEMBERED = 1024

KeyT = TypeVar("KeyT", bound=Hashable)


@dataclass(frozen=True, slots=True)
class _Served:
    runtime: Runtime = field(repr=False)
    remote: RemoteModel
    effort: Effort | None


class RuntimeModels:
    def __init__(self, runtimes: Runtimes, environ: Mapping[str, str], transports: TransportPool) -> None:
        self._runtimes = runtimes
        self._environ = environ
        self._transports = transports
        self._latest: dict[str, _Served] = {}
        self._by_turn: dict[tuple[str, str], _Served] = {}

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        """The name takes no effort, since a folder may be called `max`."""
        served = await self._read(name)
        info = served.remote.describe(ModelChoice(name))
        window = served.runtime.context_window
        return replace(
            info,
            context_window=window if window and window > 0 else None,
            counts_reasoning=served.runtime.preserve_thinking,
        )

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        name = request.model.name
        try:
            if request.scene is None:
                served = await self._read(name)
            else:
                turn = (request.scene.turn_id, name)
                served = self._by_turn.get(turn) or await self._read(name)
                _remember(self._by_turn, turn, served)
        except UsageError as error:  # the files have changed since the turn was accepted
            raise ModelError("model_not_found", str(error)) from None
        return await served.remote.reply(replace(request, model=ModelChoice(name, served.effort)), on_delta)

    async def _read(self, name: str) -> _Served:
        """An unchanged runtime keeps its target, and with it the history that is already encoded."""
        if not (folder := name.partition("/")[2].lstrip("/")):
            raise UsageError(f"model {name!r} names no folder; write runtime/FOLDER")
        runtime = await self._runtimes.runtime(f"/{folder}")
        served = self._latest.get(name)
        if served is None or served.runtime != runtime:
            target, effort = target_for(runtime, self._environ)
            served = _Served(runtime, RemoteModel(target, await find_price(target), self._transports), effort)
        _remember(self._latest, name, served)
        return served


def _remember(recent: dict[KeyT, _Served], key: KeyT, served: _Served) -> None:
    recent.pop(key, None)
    recent[key] = served
    if len(recent) > _MOST_REMEMBERED:
        del recent[next(iter(recent))]
