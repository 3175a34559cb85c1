"""The stricter of two sets of bounds."""

from typing import TypeVar

from msgspec.structs import replace

from ports.bounds import Bounds, Layer
from ports.errors import UsageError
from ports.sandbox import Profile

T = TypeVar("T")


def narrower_bounds(now: Bounds, earlier: Bounds) -> Bounds:
    """Whatever either one restricts stays restricted."""
    if now == earlier:
        return now
    new, old = ({layer.directory: layer for layer in bounds.layers} for bounds in (now, earlier))
    layers = (
        _narrower_layer(new.get(directory, Layer(directory)), old.get(directory, Layer(directory)))
        for directory in new | old
    )
    return replace(now, layers=tuple(layers), profile=narrower_profile(now.profile, earlier.profile))


def without_new_hooks(now: Bounds, earlier: Bounds) -> Bounds:
    """For a worktree, whose copy of a repository's scripts may be from before they were trusted."""
    known = {layer.directory: layer.hooks for layer in earlier.layers}
    layers = (
        replace(layer, hooks=known.get(layer.directory, ())) if layer.directory else layer
        for layer in now.layers
    )
    return replace(now, layers=tuple(layers))


def narrower_profile(one: Profile, other: Profile) -> Profile:
    if isinstance(one.network, tuple) and isinstance(other.network, tuple):
        network = _in_both(one.network, other.network) or False
    else:
        network = other.network if one.network is True else one.network if other.network else False
    return Profile(
        readable=_in_both(one.readable, other.readable),
        writable=_in_both(one.writable, other.writable),
        env=_in_both(one.env, other.env),
        git_writes=one.git_writes and other.git_writes,
        network=network,
        max_memory_mb=min(filter(None, (one.max_memory_mb, other.max_memory_mb)), default=None),
        max_processes=min(filter(None, (one.max_processes, other.max_processes)), default=None),
    )


def _narrower_layer(now: Layer, earlier: Layer) -> Layer:
    dropped = tuple(hook for hook in earlier.hooks if hook.name not in {hook.name for hook in now.hooks})
    if dropped and now.directory:  # it could neither run untrusted code nor go on unguarded
        raise UsageError(
            f"the turn was accepted with the hook {dropped[0].name!r} of {now.directory}/.agentd, "
            "which has changed or is no longer trusted"
        )
    return replace(
        now,
        allow=_in_both(now.allow, earlier.allow),
        ask=tuple(dict.fromkeys(now.ask + earlier.ask)),
        deny=tuple(dict.fromkeys(now.deny + earlier.deny)),
        hooks=now.hooks + dropped,
    )


def _in_both(one: tuple[T, ...], other: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(item for item in one if item in other)
