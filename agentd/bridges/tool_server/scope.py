"""Which sessions are this server's. Their ids say so, which holds across its restarts with nothing stored.

An id is `mcp_`, a digest of all that the command's flags grant, a random part, and the agent's name.
A caller cannot choose an id, so one that has this digest and exists was made under these very flags.
"""

import hashlib
import json
import os
from collections.abc import Sequence

from agentd.client._wire import Json

_GRANTS = ("cwd", "model", "mode", "approver", "limits")


class Scope:
    def __init__(self, defaults: Json, agents: Sequence[str]) -> None:
        granted = [
            os.geteuid(),
            sorted(agents),
            sorted(defaults["env"]),
            *(defaults[name] for name in _GRANTS),
        ]
        self._prefix = f"mcp_{hashlib.sha256(json.dumps(granted, sort_keys=True).encode()).hexdigest()[:16]}_"

    def new_session(self, agent: str | None) -> str:
        return self._prefix + os.urandom(12).hex() + (f".{agent}" if agent else "")

    def holds(self, session_id: str) -> bool:
        return session_id.startswith(self._prefix)

    @staticmethod
    def agent_of(session_id: str) -> str | None:
        return session_id.partition(".")[2] or None
