"""The sandbox kind `off`: a clean environment and a bounded life, but no confinement."""

from collections.abc import Callable

from adapters.common.process import Launch
from adapters.sandbox.environment import command_environment
from adapters.sandbox.gaps import OFF_GAPS
from adapters.sandbox.job import Job
from ports.sandbox import Command, Exit, SandboxStatus


class Unconfined:
    async def status(self) -> SandboxStatus:
        return SandboxStatus("off", gaps=OFF_GAPS)

    async def run(self, command: Command, on_output: Callable[[bytes], None]) -> Exit:
        launch = Launch(command.argv, command_environment(command), cwd=command.workspace.root)
        with Job(command, on_output) as job:
            return await job.run(launch, own_processes=0)
