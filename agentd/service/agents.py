"""Looking at agent folders, and making one. Whatever changes a session is a turn instead."""

from contextlib import suppress

from msgspec.structs import replace

from agentd.service.acceptance import gate_settings, place_of
from agentd.service.permissions import permitted_workspace
from agentd.service.requests import TurnRequest
from agentd.service.scheduler import Scheduler
from ports.agent_place import Place
from ports.agents import AgentReport, AgentSummary
from ports.bundle import Ports
from ports.errors import UsageError
from ports.policy import Rules
from ports.scene import Scene
from ports.scratchpad import Scratchpad
from ports.turns import TurnSettings
from ports.values import JsonObject
from states.kit import gather_kit


class AgentDesk:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    @property
    def _ports(self) -> Ports:
        return self._scheduler.setup.ports

    async def listing(self, cwd: str) -> list[AgentSummary]:
        return await self._ports.agents.listing(await self._permitted(cwd))

    async def create(self, name: str, cwd: str) -> Place:
        return await self._ports.agents.create(name, await self._permitted(cwd))

    async def inspect(self, name: str, cwd: str) -> AgentReport:
        report = await self._report(name, cwd)
        with suppress(UsageError):  # the report has the problem
            settings, rules = await self._settings(name, cwd), await self._rules(name, cwd)
            scene = Scene("", "", settings, rules, await self._ports.agents.load(report.place, rules))
            await self._ports.prompter.sections(scene)  # which reads the skills
            return replace(report, warnings=(*report.warnings, *scene.warnings))
        return report

    async def system_prompt(self, name: str, cwd: str) -> tuple[str, list[str]]:
        """With the warnings that a turn would give."""
        await self._place(name, cwd)
        kit = await gather_kit(self._ports, await self._settings(name, cwd), {})
        return kit.system_prompt, kit.scene.warnings

    async def session_lines(self, name: str, cwd: str) -> tuple[list[JsonObject], list[str]]:
        return await self._ports.mirror.read(*await self._place_and_trust(name, cwd))

    async def memory(self, name: str, cwd: str) -> str:
        return await self._ports.memory.read(*await self._place_and_trust(name, cwd))

    async def scratchpad(self, name: str | None, cwd: str, session_id: str | None) -> Scratchpad:
        """An agent's, or that of a session which has no agent."""
        if name is not None and session_id is None:
            return self._ports.scratchpads.of("", await self._place(name, cwd))
        if name is not None or session_id is None:
            raise UsageError("name either an agent or a session_id")
        await self._ports.journal.session(session_id)
        return self._ports.scratchpads.of(session_id, None)

    async def _permitted(self, cwd: str) -> str:
        return await permitted_workspace(cwd, self._scheduler.setup.settings)

    async def _settings(self, name: str, cwd: str) -> TurnSettings:
        return await gate_settings(
            TurnRequest("", cwd, agent=name), self._scheduler.setup.settings, self._ports
        )

    async def _rules(self, name: str, cwd: str) -> Rules:
        settings = await self._settings(name, cwd)
        return await self._ports.policy.rules_for(settings.cwd, settings.mode, settings.bounds)

    async def _place(self, name: str, cwd: str) -> Place:
        place = await place_of(name, cwd, self._scheduler.setup.settings, self._ports)
        if place is None:
            raise UsageError(f"{name!r} is only a table of the config; `agentd agent new` makes it a folder")
        return place

    async def _report(self, name: str, cwd: str) -> AgentReport:
        return await self._ports.agents.inspect(await self._place(name, cwd), await self._rules(name, cwd))

    async def _place_and_trust(self, name: str, cwd: str) -> tuple[Place, bool]:
        report = await self._report(name, cwd)
        return report.place, report.trust in ("operator", "trusted")
