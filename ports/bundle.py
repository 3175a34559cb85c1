"""Everything that the loop needs from the world, in one value."""

from collections.abc import Mapping
from dataclasses import dataclass

from ports.agents import Agents
from ports.answers import AnswerReader
from ports.approver import Approver
from ports.bounds import BoundsSource
from ports.budget import Budget
from ports.children import Children
from ports.clock import Clock
from ports.feed import Feed
from ports.hooks import Hooks
from ports.journal import Journal
from ports.lineage import Lineage
from ports.media import Media
from ports.memory import Memory
from ports.mirror import Mirror
from ports.model import Model
from ports.policy import Policy
from ports.prompt import Prompter
from ports.reminders import Reminders
from ports.sandbox import Sandbox
from ports.scratchpad import Scratchpads
from ports.spool import Spool
from ports.toolbox import Toolbox


@dataclass(frozen=True, slots=True)
class Ports:
    journal: Journal
    feed: Feed
    clock: Clock
    model: Model
    budget: Budget
    spool: Spool
    prompter: Prompter
    agents: Agents
    memory: Memory
    mirror: Mirror
    scratchpads: Scratchpads
    media: Media
    toolbox: Toolbox
    sandbox: Sandbox
    bounds: BoundsSource
    policy: Policy
    lineage: Lineage
    approvers: Mapping[str, Approver]
    answers: AnswerReader
    reminders: Reminders
    hooks: Hooks
    children: Children
