"""In a cluster, an execution's directory is made under one process's config and used under another's."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from ports.bounds import Bounds
from ports.errors import UsageError
from ports.modes import Mode
from ports.policy import Policy, Rules

_OWN_DIRECTORY = re.compile(r"(.*?)/execution_[0-9a-f]{20}(?:/|\Z)")


class KeptApart:
    """The policy port. It refuses an execution from which it would not hide the others."""

    def __init__(self, policy: Policy, hidden: Sequence[Path], host: str) -> None:
        self._policy, self._hidden, self._host = policy, hidden, host

    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> Rules:
        if own := _OWN_DIRECTORY.match(bounds.original(cwd)):
            root, *hidden = await to_thread.run_sync(
                lambda: [os.path.realpath(path) for path in (own[1], *self._hidden)]
            )
            if root not in hidden:
                raise UsageError(
                    f"host {self._host} would not hide the other executions in {root}; "
                    "set http.workspace_root to that in the config of each worker"
                )
        return await self._policy.rules_for(cwd, mode, bounds)
