"""Warm processes that take a turn when asked: a daemon, or a peer's loop."""

import asyncio
import json
import select
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from agentd.client import Client

from .daemon import environment
from .model import Model
from .plans import Plan, require
from .processes import cpu_once_idle
from .subscriber import Subscriber

PATIENCE = 900  # seconds, for any one piece of work


@dataclass
class Contender(ABC):
    model: Model
    pid: int

    @abstractmethod
    def take_turn(self, plan: Plan) -> int:
        """The characters that reached its consumer as deltas."""

    def cpu_for(self, plan: Plan) -> float:
        """Seconds, for one whole turn."""
        self.model.expect(plan)
        before = cpu_once_idle(self.pid)
        characters = self.take_turn(plan)
        spent = cpu_once_idle(self.pid) - before
        self.model.checked(plan, characters)
        return spent


@dataclass
class Agentd(Contender):
    folder: Path
    project: Path
    client: Client

    async def start(self, prompt: str, **options: object) -> Subscriber:
        path = environment(self.folder)["AGENTD_SOCKET"]
        return await Subscriber.start(path, self.project, prompt, **options)

    def take_turn(self, plan: Plan, turn: int = 0, **options: object) -> int:
        async def follow() -> int:
            async with asyncio.timeout(PATIENCE):
                return await (await self.start(plan.prompt(turn), **options)).completed(plan)

        return asyncio.run(follow())


@dataclass
class Peer(Contender):
    process: subprocess.Popen[bytes]

    def take_turn(self, plan: Plan) -> int:
        return self.ask(plan.prompt())

    def ask(self, job: object) -> int:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(json.dumps(job).encode() + b"\n")
        self.process.stdin.flush()
        ready, _, _ = select.select([self.process.stdout], [], [], PATIENCE)
        answer = self.process.stdout.readline() if ready else b""
        require(answer, f"a peer gave no answer: {self.process.args!r}")
        return int(answer)
