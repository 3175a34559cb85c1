"""The sandbox kind `off`: a clean environment and a bounded life, but no confinement."""

import os
from pathlib import Path

from adapters.common.process import Launch
from adapters.sandbox.environment import command_environment, working_directory
from adapters.sandbox.gaps import OFF_GAPS
from adapters.sandbox.job import open_job
from ports.sandbox import Command, Exit, OnOutput, SandboxStatus


class Unconfined:
    def __init__(self, home: Path | None = None) -> None:
        self._home = home

    async def status(self) -> SandboxStatus:
        return SandboxStatus("off", gaps=OFF_GAPS)

    async def run(self, command: Command, on_output: OnOutput) -> Exit:
        # The keeper's own. Some builds of Python cannot start without it.
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        async with open_job(command, on_output, self._home) as job:
            plan = job.plan(command_environment(command), abi=0)
            launch = Launch(job.launcher_argv("keeper", plan), env, working_directory(command), keeper=True)
            ended = await job.run(launch, own_processes=1)
            if job.launcher_failed(ended):
                raise OSError(f"the command could not be started ({job.complaint})")
            return ended
