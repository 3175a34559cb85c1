"""One target's place in the journal, and what it is still owed. Every process shares it, on the shelf."""

from collections.abc import Callable, Collection, Sequence

import msgspec
import structlog
from msgspec.structs import replace

from ports.journal import Shelf
from ports.notifications import SHELF_KIND
from ports.schedules import RefusedFiring
from ports.values import Value

log = structlog.get_logger()


class Owed(Value, frozen=True):
    n: int  # of the outcome; for a firing, of the one before it
    since: float
    due: float  # while it is being sent: when its sender counts as dead
    attempts: int = 0
    refusals: int = 0
    sending: bool = False
    firing: RefusedFiring | None = None  # in place of an outcome


class State(Value, frozen=True):
    after: int  # every outcome up to this one is delivered, unwanted or owed
    owed: tuple[Owed, ...] = ()
    by_daemon: bool = False  # a daemon's config has named it
    doors: tuple[str, ...] = ()  # in a cluster, the hosts whose config names it
    firings: tuple[str, ...] = ()  # the ids of the shelf's refused firings that it has taken in


class Backlog:
    def __init__(self, shelf: Shelf, name: str) -> None:
        self._shelf, self._name = shelf, name

    async def open(self, after: int, *, by_daemon: bool, door: str | None = None) -> None:
        """Start after that outcome, unless the target has a place already."""
        while True:
            stored = await self._stored()
            state = _decoded(stored) or State(after)
            doors = tuple(sorted({*state.doors, door})) if door else state.doors
            wanted = msgspec.json.encode(replace(state, by_daemon=state.by_daemon or by_daemon, doors=doors))
            if wanted == stored or await self._shelf.swap(SHELF_KIND, self._name, stored, wanted):
                return

    async def leave(self, door: str | None) -> None:
        while True:
            stored = await self._stored()
            state = _decoded(stored)
            if state is None or not state.by_daemon or (door and door not in state.doors):
                return
            others = tuple(one for one in state.doors if door and one != door)
            rest = msgspec.json.encode(replace(state, doors=others)) if others else None
            if await self._shelf.swap(SHELF_KIND, self._name, stored, rest):
                if rest is None:
                    log.info("notification target removed", target=self._name, undelivered=len(state.owed))
                return

    async def state(self) -> State | None:
        return _decoded(await self._stored())

    async def take_in(self, old: State, after: int, firings: tuple[str, ...], more: Sequence[Owed]) -> None:
        """Does nothing if another process was first."""

        def moved_on(now: State) -> State | None:
            is_first = (now.after, now.firings) == (old.after, old.firings)
            return replace(now, after=after, firings=firings, owed=(*now.owed, *more)) if is_first else None

        await self._change(moved_on)

    async def exchange(self, old: Owed, new: Owed | None) -> bool:
        """False if another process has changed that entry."""

        def exchanged(now: State) -> State | None:
            owed = (new if one == old else one for one in now.owed)
            return replace(now, owed=tuple(filter(None, owed))) if old in now.owed else None

        return await self._change(exchanged)

    async def _stored(self) -> bytes | None:
        return await self._shelf.get(SHELF_KIND, self._name)

    async def _change(self, change: Callable[[State], State | None]) -> bool:
        while True:
            stored = await self._stored()
            state = _decoded(stored)
            if state is None or (changed := change(state)) is None:
                return False
            if await self._shelf.swap(SHELF_KIND, self._name, stored, msgspec.json.encode(changed)):
                return True


async def forget_others(shelf: Shelf, names: Collection[str], door: str | None) -> None:
    """A target that no daemon's config names any more is new if it comes back."""
    for name in (await shelf.items(SHELF_KIND)).keys() - set(names):
        await Backlog(shelf, name).leave(door)


def _decoded(stored: bytes | None) -> State | None:
    try:
        return None if stored is None else msgspec.json.decode(stored, type=State)
    except msgspec.DecodeError:
        return None  # the target starts anew
