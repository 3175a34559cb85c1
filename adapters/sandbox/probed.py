"""What the confining kinds share: a trial command decides, once, whether they work here."""

from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

import anyio

from adapters.sandbox.job import Job, open_job
from adapters.sandbox.mounting import MountingFailed
from adapters.sandbox.neighbourhoods import Neighbourhoods
from adapters.sandbox.proxy import Resolver, resolve
from ports.sandbox import Command, Exit, OnOutput, SandboxStatus, Workspace

_TRIAL = Command(("/bin/sh", "-c", ":"), Workspace("/", writable=False), {}, timeout=20)
_OPT_OUT = 'To run commands unconfined instead, set `[sandbox] kind = "off"` or AGENTD_SANDBOX__KIND=off.'
NEWEST_ABI = 1 << 16
_RETRIES = 4


def refusal(*causes: str) -> SandboxStatus:
    return SandboxStatus("none", f"Commands cannot be sandboxed: {' Also, '.join(causes)} {_OPT_OUT}")


class ProbedSandbox(ABC):
    def __init__(
        self, max_abi: int = NEWEST_ABI, resolver: Resolver = resolve, home: Path | None = None
    ) -> None:
        """With `max_abi`, it acts as on a kernel with that version of Landlock."""
        self.trouble = ""  # once probed: why it does not work here, and the fix
        self._abi = max_abi
        self._resolver = resolver
        self._home = home
        self._neighbourhoods = Neighbourhoods(self._make_neighbourhood)
        self._status: SandboxStatus | None = None
        self._probing = anyio.Lock()

    async def status(self) -> SandboxStatus:
        if self._status is None:
            async with self._probing:
                self._status = self._status or await self._probe()
        return self._status

    async def run(self, command: Command, on_output: OnOutput) -> Exit:
        if problem := (await self.status()).problem:
            raise OSError(problem)
        async with self._neighbourhoods.enter(command) as shared:
            return (await self._run_job(command, on_output, self._home, shared))[0]

    async def _run_job(
        self, command: Command, on_output: OnOutput, home: Path | None, neighbourhood: int | None
    ) -> tuple[Exit, str]:
        """With the job's complaint. Each attempt looks at the file system afresh."""

        async def attempt() -> tuple[Exit, str]:
            async with open_job(command, on_output, home) as job:
                return await self._confine(job, neighbourhood), job.complaint

        for _ in range(_RETRIES):
            with suppress(MountingFailed):
                return await attempt()
        return await attempt()

    async def _trial_failure(self) -> str | None:
        try:
            # Unrecorded, or a full disk would pass for a sandbox that never works.
            ended, complaint = await self._run_job(_TRIAL, lambda _: None, None, None)
        except OSError as error:
            return str(error)
        return f"a trial command ended with code {ended.code} ({complaint})" if ended.code else None

    def _refuse(self, cause: str, fix: str) -> SandboxStatus:
        self.trouble = f"{cause}. {fix}."
        return refusal(self.trouble)

    @abstractmethod
    async def _probe(self) -> SandboxStatus: ...

    @abstractmethod
    async def _confine(self, job: Job, neighbourhood: int | None) -> Exit: ...

    @abstractmethod
    async def _make_neighbourhood(self) -> int:
        """The descriptor that its commands will share."""
