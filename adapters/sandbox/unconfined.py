"""The sandbox kind `off`: a clean environment and a bounded life, but no confinement."""

from collections.abc import Callable

from adapters.common.process import Launch, run_process
from adapters.sandbox.environment import command_environment
from ports.sandbox import Command, Exit, SandboxStatus


class Unconfined:
    async def status(self) -> SandboxStatus:
        return SandboxStatus("off")

    async def run(self, command: Command, on_output: Callable[[bytes], None]) -> Exit:
        env = command_environment(command.env)
        launch = Launch(command.argv, env, cwd=command.workspace.root, stdin=command.stdin)
        return await run_process(launch, command.timeout, on_output)
