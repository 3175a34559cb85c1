"""Following an absolute path one name at a time, to see every symlink on the way. This blocks."""

import os
from collections.abc import Iterator

MOST_LINKS = 40  # as in the kernel


def steps_to(path: str) -> Iterator[tuple[str, str | None]]:
    """Each place that resolving `path` looks at, with its target if it is a symlink.

    The last is the real path, or else the link at which the kernel would give up.
    """
    reached, ahead, followed = "/", path.split("/"), 0
    while ahead and followed <= MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, ahead.pop(0)))
        try:
            target = os.readlink(step)
        except OSError:
            reached = step
            yield step, None
            continue
        yield step, target
        ahead[:0], followed = target.split("/"), followed + 1
        reached = "/" if os.path.isabs(target) else reached


def links_on_the_way(path: str) -> list[str]:
    """Where each symlink is, including those in a link's own target."""
    return [step for step, target in steps_to(path) if target]


def way_to(path: str) -> list[str]:
    """Where each symlink is, and then the real path."""
    *before, (end, _) = steps_to(path)
    return [*(step for step, target in before if target), end]
