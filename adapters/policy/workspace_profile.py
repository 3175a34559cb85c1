"""Resolving and checking the paths that a profile opens."""

import os
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from adapters.common.links import links_on_the_way
from adapters.common.paths import is_within
from adapters.policy.workspace_access import covering, protected_name
from ports.errors import UsageError
from ports.sandbox import Profile


def resolved_profile(
    profile: Profile, home: str, private: Sequence[str], agents_write: Callable[[str], bool]
) -> Profile:
    def resolve(key: str, path: str) -> str:
        if not os.path.isabs(path) or "\0" in path:
            raise UsageError(f"sandbox key `{key}`: {path!r} must be an absolute path")
        real = os.path.realpath(path)
        if link := next(filter(agents_write, links_on_the_way(path)), None):
            problem = f"leads through the symlink {link}, which an agent can change; list the real path"
        elif own := covering(real, private):
            problem = f"would open {own}, which is agentd's own; remove it"
        elif is_within(real, "/proc"):
            problem = "would show the daemon's keys and memory; remove it"
        elif key == "writable" and is_within(home, real):
            problem = f"would make {'/' if real == '/' else 'the home directory'} writable; list less"
        elif key == "writable" and (name := protected_name(real)):
            problem = f"would make {name} writable; {'set git_writes' if name == '.git' else 'remove it'}"
        else:
            return real
        raise UsageError(f"sandbox key `{key}`: {path} {problem}")

    return replace(
        profile,
        readable=tuple(resolve("readable", path) for path in profile.readable),
        writable=tuple(resolve("writable", path) for path in profile.writable),
    )
