"""What an adapter may know of the turn that it equips or serves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ports.agents import Agent
from ports.policy import Rules
from ports.turns import TurnSettings


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Scene:
    """Made when a turn starts or resumes, and again when its mode or the config changes."""

    session_id: str  # empty, like the turn's id, when a turn is only being explained
    turn_id: str
    settings: TurnSettings  # with the mode and the bounds as they are now
    rules: Rules
    agent: Agent | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # for commands
    # For the user: what was left out, each with its file. Add to it while equipping the turn.
    warnings: list[str] = field(default_factory=list)

    @property
    def has_memory(self) -> bool:
        return self.settings.capabilities is None or self.settings.capabilities.memory

    @property
    def is_standing(self) -> bool:
        """Whether this is the session that the agent's session.jsonl mirrors."""
        return self.agent is not None and self.agent.place.standing_session == self.session_id
