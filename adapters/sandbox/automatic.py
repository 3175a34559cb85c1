"""The sandbox kind `auto`: bubblewrap, or else Landlock. It never means `off`."""

from msgspec.structs import replace

from adapters.sandbox.probed import ProbedSandbox, refusal
from ports.sandbox import Command, Exit, OnOutput, SandboxStatus


class Automatic:
    def __init__(self, bubblewrap: ProbedSandbox, landlock: ProbedSandbox) -> None:
        self._bubblewrap = bubblewrap
        self._landlock = landlock

    async def status(self) -> SandboxStatus:
        if not (preferred := await self._bubblewrap.status()).problem:
            return preferred
        if (fallback := await self._landlock.status()).problem:
            return refusal(self._bubblewrap.trouble, self._landlock.trouble)
        return replace(
            fallback,
            problem_in_auto=(
                f"Mode auto runs no commands under the fallback to Landlock: {self._bubblewrap.trouble} "
                "Or accept Landlock, which cannot protect .git or hide files in the workspace: set "
                '`[sandbox] kind = "landlock"` or AGENTD_SANDBOX__KIND=landlock.'
            ),
        )

    async def run(self, command: Command, on_output: OnOutput) -> Exit:
        status = await self.status()
        if status.problem:
            raise OSError(status.problem)
        chosen = self._bubblewrap if status.kind == "bubblewrap" else self._landlock
        return await chosen.run(command, on_output)
