"""The sandbox kind `landlock`, for machines without user namespaces."""

import os

import anyio

from adapters.common.memory_file import memory_file
from adapters.common.paths import is_within
from adapters.common.process import Launch
from adapters.sandbox.domains import Domains
from adapters.sandbox.environment import command_environment, past_the_proxy, working_directory
from adapters.sandbox.gaps import landlock_gaps
from adapters.sandbox.job import Job
from adapters.sandbox.launcher.kernel import MACHINE, NUMBERS, borrowing_refused
from adapters.sandbox.launcher.plan import HIDDEN, READ, WRITE
from adapters.sandbox.launcher.rules import ABI_TCP, kernel_abi
from adapters.sandbox.layout import SHOWN, Access, Layout, layout_for
from adapters.sandbox.probed import ProbedSandbox
from adapters.sandbox.records import scratch_of
from adapters.sandbox.scratch import remove_scratch
from adapters.sandbox.seccomp import Network, landlock_filter
from ports.sandbox import Exit, SandboxStatus

_WORDS = {Access.READ: READ, Access.WRITE: WRITE, Access.HIDDEN: HIDDEN, Access.PRIVATE: HIDDEN}


class Landlock(ProbedSandbox):
    _loopback = False

    async def _probe(self) -> SandboxStatus:
        if not NUMBERS:
            return self._refuse(f"agentd has no Landlock sandbox for {MACHINE}", "Use bubblewrap")
        self._abi = min(self._abi, kernel_abi())
        if not self._abi:
            return self._refuse(
                "Landlock is not available",
                "It needs Linux 5.13, `landlock` among the kernel's LSMs, and no seccomp profile against it",
            )
        self._loopback = self._abi >= ABI_TCP and not borrowing_refused()
        if cause := await self._trial_failure():
            return self._refuse(cause, "It needs a writable /tmp, and seccomp filters with user notification")
        return SandboxStatus("landlock", gaps=landlock_gaps(self._abi, self._loopback))

    async def _make_neighbourhood(self) -> int:
        return memory_file("listeners")

    async def _confine(self, job: Job, neighbourhood: int | None) -> Exit:
        scratch = scratch_of(job.record.name)
        launch = await anyio.to_thread.run_sync(self._prepare, job, scratch, neighbourhood)
        try:
            ended = await job.run(launch, own_processes=1)
        finally:
            await remove_scratch(scratch)
        if job.launcher_failed(ended):
            raise OSError(f"Landlock could not set up the sandbox ({job.complaint})")
        return ended

    def _prepare(self, job: Job, scratch: str, neighbourhood: int | None) -> Launch:
        command, workspace = job.command, job.command.workspace
        network = workspace.profile.network
        domains = Domains(network) if network and network is not True else None
        loopback = self._loopback and network is not True
        env = command_environment(
            command,
            TMPDIR=scratch,
            XDG_CACHE_HOME=f"{scratch}/.cache",
            JAVA_TOOL_OPTIONS=f"-Djava.io.tmpdir={scratch}",  # Java ignores TMPDIR
            **past_the_proxy(domains if loopback else None),
        )
        layout = layout_for(workspace, env["PATH"])
        _refuse_writable_home(layout)
        layout[scratch] = Access.WRITE

        plan = job.plan(_git_settings(layout, env["HOME"]) | env, self._abi)
        plan.paths = {path: _WORDS[access] for path, access in layout.items()}
        plan.root, plan.scratch = workspace.root, scratch
        plan.loopback, plan.neighbourhood = loopback, neighbourhood if loopback else None
        reach: Network = "on" if network is True else "proxy" if network else "off"
        plan.seccomp = landlock_filter(self._abi, reach, loopback)
        plan.proxy_channel = job.add_proxy(domains, self._resolver) if domains else None
        # With the command's variables, such as LD_PRELOAD, the launcher would run its code unconfined.
        return Launch(
            job.launcher_argv("confined", plan), env={}, cwd=working_directory(command), keeper=True
        )


def _refuse_writable_home(layout: Layout) -> None:
    home = os.path.realpath(os.path.expanduser("~"))
    for path, access in layout.items():
        if access is Access.WRITE and is_within(home, path) and layout.at(home) is not Access.WRITE:
            raise OSError(
                f"Landlock cannot protect the home directory inside {path}, which is writable; "
                "choose a narrower working directory, or use bubblewrap"
            )


def _git_settings(layout: Layout, home: str) -> dict[str, str]:
    """git gives up on a config file that it can see but not read, so name one that it can."""
    present = [path for path in (f"{home}/.gitconfig", f"{home}/.config/git/config") if os.path.exists(path)]
    readable = [path for path in present if layout.at(os.path.realpath(path)) in SHOWN]
    return {} if readable == present else {"GIT_CONFIG_GLOBAL": readable[0] if readable else os.devnull}
