"""The sandbox kind `bubblewrap`."""

import os
import re
import socket
from contextlib import suppress
from typing import BinaryIO

import anyio

from adapters.common.process import Launch, run_process
from adapters.common.programs import find_program
from adapters.sandbox import trampoline
from adapters.sandbox.domains import Domains
from adapters.sandbox.environment import command_environment, past_the_proxy, working_directory
from adapters.sandbox.gaps import bubblewrap_gaps
from adapters.sandbox.job import LAUNCHER_NEEDS, Job, python_argv
from adapters.sandbox.launcher.kernel import NUMBERS
from adapters.sandbox.launcher.plan import Plan
from adapters.sandbox.launcher.rules import ABI_SCOPES, ABI_UNIX, kernel_abi
from adapters.sandbox.launcher.start import receive_descriptor
from adapters.sandbox.layout import layout_for
from adapters.sandbox.mounting import Mounting, MountingFailed
from adapters.sandbox.mounts import hide_host_sockets, mount_options
from adapters.sandbox.probed import ProbedSandbox
from adapters.sandbox.seccomp import bubblewrap_filter
from ports.sandbox import Exit, SandboxStatus

# No --new-session: the runner's session already has no terminal, and it signals by session.
_ISOLATION = (
    *("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL"),
    "--die-with-parent",  # the parent is the spawning thread, so only the event loop's may spawn
)
_NEW_NETWORK = ("--unshare-user-try", "--unshare-net", "--die-with-parent", "--ro-bind", "/", "/")
_NEW_NETWORK_SECONDS = _VERSION_SECONDS = 20
_TOO_OLD = re.compile(rb"bubblewrap (0\.[0-4]\.\d+)")  # before 0.5, it cannot mount a mask over a socket
_MOST_ARGUMENTS = 9000  # bwrap's, for --args and its own argv together


class Bubblewrap(ProbedSandbox):
    _program = ""
    _trampoline = False

    async def _probe(self) -> SandboxStatus:
        program = await anyio.to_thread.run_sync(find_program, "bwrap")
        if program is None:
            return self._refuse("bubblewrap is not installed", "Install it (apt install bubblewrap)")
        self._program, self._abi = program, min(self._abi, kernel_abi())
        self._trampoline = trampoline.AVAILABLE and self._abi >= ABI_UNIX
        cause = await self._trial_failure()
        if cause and self._trampoline:
            self._trampoline = False  # a host can forbid running a memory file
            cause = await self._trial_failure()
        if cause and self._abi >= ABI_UNIX:
            self._abi = 0  # perhaps only the launcher cannot run in there. The gaps will say what is lost
            cause = await self._trial_failure()
        if cause and (version := await self._outdated_version()):
            return self._refuse(cause, f"This is bubblewrap {version}: upgrade it to 0.5 or newer")
        if cause:
            return self._refuse(
                cause,
                "Allow unprivileged user namespaces (see the sysctls user.max_user_namespaces and "
                "kernel.apparmor_restrict_unprivileged_userns, or the container's seccomp profile)",
            )
        return SandboxStatus(
            "bubblewrap", masks=True, gaps=bubblewrap_gaps(self._abi, filtered=bool(NUMBERS))
        )

    async def _outdated_version(self) -> str | None:
        said = bytearray()
        with suppress(OSError):
            await run_process(Launch((self._program, "--version"), {}), _VERSION_SECONDS, said.extend)
        return found[1].decode() if (found := _TOO_OLD.match(said)) else None

    async def _make_neighbourhood(self) -> int:
        ours, theirs = socket.socketpair()
        said = bytearray()
        with ours, theirs:
            argv = (self._program, *_NEW_NETWORK, "--", *python_argv("network", "hand_over", theirs.fileno()))
            await run_process(Launch(argv, {}, pass_fds=[theirs.fileno()]), _NEW_NETWORK_SECONDS, said.extend)
            ours.shutdown(socket.SHUT_RD)  # so that reading cannot wait
            if (namespace := receive_descriptor(ours)) is None:
                cause = said.decode(errors="replace").strip().rpartition("\n")[2]
                raise OSError(f"bubblewrap could not make a network for background commands ({cause})")
            return namespace

    async def _confine(self, job: Job, neighbourhood: int | None) -> Exit:
        mounting = job.watch_mounting()
        launch, report = await anyio.to_thread.run_sync(self._prepare, job, mounting, neighbourhood)
        ended = await job.run(launch, own_processes=3)
        # bwrap exits with 1 when it fails, and reports an exit code only for a command that it started.
        said = os.pread(report.fileno(), 4096, 0)
        unstarted = ended == Exit(1) and b'"exit-code"' not in said
        if unstarted and job.complaint.startswith("bwrap: execvp"):
            raise OSError(f"the program could not be executed ({job.complaint})")
        if unstarted or job.launcher_failed(ended):
            problem = f"bubblewrap could not set up the sandbox ({job.complaint})"
            # Making a namespace fails for good, and before bwrap has a child to report.
            raise (
                MountingFailed(problem)
                if b'"child-pid"' in said and not mounting.is_over
                else OSError(problem)
            )
        return ended

    def _prepare(self, job: Job, mounting: Mounting, neighbourhood: int | None) -> tuple[Launch, BinaryIO]:
        command, workspace = job.command, job.command.workspace
        network = workspace.profile.network
        domains = Domains(network) if network and network is not True else None
        # The home directory is read-only, and many compilers fail without a cache.
        env = command_environment(command, XDG_CACHE_HOME="/tmp/.cache", **past_the_proxy(domains))
        # Landlock forbids mounting, so its hold on unix sockets can only be applied from inside.
        restricted = self._abi >= (ABI_SCOPES if network is True else ABI_UNIX)
        bounced = self._trampoline and "/" in command.argv[0]  # it does not search PATH
        launched = domains or ((restricted or command.on_errors) and not bounced)

        layout = layout_for(workspace, env["PATH"], LAUNCHER_NEEDS if launched else ())
        if self._abi < ABI_UNIX:
            hide_host_sockets(layout)
        report = job.share()
        options = [*_ISOLATION, *mount_options(layout, workspace.root, job)]
        options += ["--chdir", working_directory(command), "--json-status-fd", str(report.fileno())]
        options += ["--block-fd", str(mounting.file)]
        if network is not True and neighbourhood is None:
            options.append("--unshare-net")
        if NUMBERS:
            options += ["--seccomp", str(job.share(bubblewrap_filter()).fileno())]

        # In argv, any user could read the variables. In bwrap's environment, LD_PRELOAD would run unconfined.
        if launched:
            plan = job.plan(env, self._abi)
            plan.proxy_channel = job.add_proxy(domains, self._resolver) if domains else None
            argv = job.launcher_argv("start", plan)
        else:
            options += [word for name, value in env.items() for word in ("--setenv", name, value)]
            argv = job.trampoline_argv(self._abi) if bounced else command.argv
        option_file = job.share(b"".join(os.fsencode(option) + b"\0" for option in options))
        argv = (self._program, "--args", str(option_file.fileno()), "--", *argv)
        if (count := len(options) + len(argv) - 1) > _MOST_ARGUMENTS:
            raise OSError(
                f"the sandbox needs {count:,} arguments and bubblewrap takes {_MOST_ARGUMENTS:,}. Each "
                "hidden or read-only path adds some, so make the deny rules name whole directories, or "
                "choose a narrower working directory"
            )
        if neighbourhood is not None:
            entry = Plan(argv, {}, abi=0)
            entry.neighbourhood = neighbourhood
            argv = job.launcher_argv("network", entry)
        return Launch(argv, env={}, supervised=True), report
