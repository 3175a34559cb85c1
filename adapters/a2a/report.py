"""What a remote agent said, free of the SDK's types."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ports.errors import AgentdError

State: TypeAlias = Literal[
    "working", "completed", "failed", "cancelled", "rejected", "needs_input", "needs_auth", "replied"
]


@dataclass(frozen=True, slots=True)
class Report:
    state: State
    text: str  # untrusted
    remote_id: str = ""  # of the task. Empty if the agent just replied
    context_id: str = ""
    stamp: str = ""  # differs for each status that the task has had

    @property
    def has_ended(self) -> bool:
        return self.state not in ("working", "needs_input", "needs_auth")


class PeerError(AgentdError):
    """The message is agentd's own. `said` is the remote agent's, and untrusted."""

    def __init__(self, message: str, said: str = "", *, unsent: bool = False, gone: bool = False) -> None:
        super().__init__(message)
        self.said = said
        self.unsent = unsent  # the request certainly had no effect
        self.gone = gone  # the agent does not know the task
