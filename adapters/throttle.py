"""The model port, with each provider's requests capped, and paused together when one is rate-limited."""

from collections.abc import Mapping
from math import inf

import anyio
from msgspec import Struct, field

from adapters.common.turnstile import Turnstile
from ports.bell import Bell
from ports.clock import Clock
from ports.model import Model, ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.providers import ProviderSettings
from ports.runtimes import RUNTIME_PROVIDER

# A longer wait is one model's allowance. Its turns are told at once, so that they can fall back.
_LONGEST_SHARED_PAUSE = 60
_MOST_SPENT_MODELS = 256


class _Lane(Struct):
    requests: anyio.CapacityLimiter = field(default_factory=lambda: anyio.CapacityLimiter(inf))
    paused_until: float = 0


class Throttle:
    """It outlives a reload, as the requests in flight do."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lanes: dict[str, _Lane] = {}
        self._spent_until: dict[str, float] = {}
        self._usual_pause = 0.0
        self._turnstile = Turnstile()

    def configure(self, providers: Mapping[str, ProviderSettings], usual_pause: float) -> None:
        """`usual_pause` is for a 429 that names no delay."""
        self._usual_pause = usual_pause
        self._spent_until.clear()  # the operator may have changed the key
        for name in self._lanes.keys() | providers.keys():
            cap = providers[name].max_concurrent if name in providers else None
            self._lane(name).requests.total_tokens = cap or inf

    async def admit(self, model: str) -> _Lane:
        """The caller must then `leave` it."""
        provider = model.partition("/")[0]
        # A folder has its own endpoint.
        lane = self._lane(model if provider == RUNTIME_PROVIDER else provider)
        await self._turnstile.passed()
        try:
            lane.requests.acquire_nowait()
        except anyio.WouldBlock:
            await lane.requests.acquire()
        try:
            while (wait := lane.paused_until - self._clock.now()) > 0:  # it can be extended meanwhile
                if wait > _LONGEST_SHARED_PAUSE:  # the clock has been set back
                    break
                await self._clock.sleep(wait)
            if (wait := self._spent_until.get(model, 0) - self._clock.now()) > 0:
                message = f"{model} is rate-limited, as an earlier request was told"
                raise ModelError("rate_limit", message, retry_after=round(wait + 0.5))
            await anyio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            lane.requests.release()
            raise
        return lane

    def leave(self, lane: _Lane, model: str, error: ModelError | None) -> None:
        if error and error.kind == "rate_limit":
            self._pause(lane, model, error.retry_after or self._usual_pause)
        lane.requests.release()

    def _pause(self, lane: _Lane, model: str, seconds: float) -> None:
        until = self._clock.now() + seconds
        if seconds <= _LONGEST_SHARED_PAUSE:
            lane.paused_until = max(lane.paused_until, until)
            return
        self._spent_until[model] = until
        if len(self._spent_until) > _MOST_SPENT_MODELS:
            del self._spent_until[next(iter(self._spent_until))]

    def _lane(self, provider: str) -> _Lane:
        if provider not in self._lanes:
            now = self._clock.now()
            for name, lane in list(self._lanes.items()):
                if "/" in name and not lane.requests.borrowed_tokens and lane.paused_until <= now:
                    del self._lanes[name]
            self._lanes[provider] = _Lane()
        return self._lanes[provider]


class Throttled:
    def __init__(self, model: Model, throttle: Throttle) -> None:
        self._model, self._throttle = model, throttle
        self._in_flight = 0
        self._landed = Bell()

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        return await self._model.describe(name, cwd)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        self._in_flight += 1
        lane, failure = None, None
        try:
            with request.unsent():
                lane = await self._throttle.admit(request.model.name)
            return await self._model.reply(request, on_delta)
        except ModelError as error:
            failure = error
            raise
        finally:
            if lane:
                self._throttle.leave(lane, request.model.name, failure)
            self._in_flight -= 1
            self._landed.ring()

    async def until_idle(self) -> None:
        while self._in_flight:
            await self._landed.wait()
