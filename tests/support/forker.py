"""Runs `agentd` in forks of a process that has imported it, since importing is most of a short test's time.

A fork is a real process with its own pid, environment and descriptors. What it cannot show is start-up
itself, or `/proc/PID/environ`: a test about those is marked `cold`, and `pytest --cold` forks nothing.
"""

import atexit
import ctypes
import functools
import gc
import importlib
import inspect
import json
import os
import select
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

_IMPORTED = (
    "agentd.cli agentd.daemon agentd.standalone agentd.container.wiring anyio._backends._asyncio "
    "adapters.policy.policy adapters.models.chat.request adapters.models.chat.stream "
    "adapters.models.transports.openai_sdk genai_prices.data"
).split()
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "SSL_", "MALLOC_")
_PIDFD_OPEN = 434  # which not every Python wraps
_OPTIONS = {"stdin", "stdout", "stderr", "env", "cwd", "text"}


def can_fork(options):
    return options.keys() <= _OPTIONS and not any(name.startswith(_READ_AT_START) for name in options["env"])


class Fork(subprocess.Popen):
    """Popen makes the pipes. The forker is the parent, and passes the exit code on."""

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        ends = [given[name] for name in ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")]
        streams = [own if end == -1 else end for own, end in enumerate((ends[0], ends[3], ends[5]))]
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._waiting = threading.Lock()
        request = json.dumps([given["args"], given["env"], given["cwd"]], default=os.fspath)
        with theirs:
            socket.send_fds(_forker(), [request.encode()], [*streams, theirs.fileno()])
        self._close_pipe_fds(*ends)
        self.pid = int(self._news.recv(32))

    def poll(self):
        with self._waiting:
            if self.returncode is None and select.select([self._news], [], [], 0)[0]:
                with self._news:
                    self.returncode = int(self._news.recv(32))
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            select.select([self._news], [], [], None if timeout is None else max(timeout, 0))
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


@functools.cache
def _forker():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=theirs,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
        )
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _serve():
    """Returns in each fork, with its request, and ends once the tests have."""
    requests, children = socket.socket(fileno=os.dup(0)), {}
    while True:
        for ready in select.select([requests, *children], [], [])[0]:
            if ready is not requests:
                pid, news = children.pop(ready)
                _tell(news, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
                os.close(ready)
                os.close(news)
                continue
            request, descriptors, _, _ = socket.recv_fds(requests, 1 << 20, 4)
            if not request:
                os._exit(0)
            *streams, news = descriptors
            if (pid := os.fork()) == 0:
                for own, stream in enumerate(streams):
                    os.dup2(stream, own)
                requests.close()
                for other in (*descriptors, *children, *(theirs for _, theirs in children.values())):
                    os.close(other)
                return json.loads(request)
            for stream in streams:
                os.close(stream)
            children[ctypes.CDLL(None).syscall(_PIDFD_OPEN, pid, 0)] = pid, news
            _tell(news, pid)


def _tell(news, number):
    with suppress(BrokenPipeError):
        os.write(news, b"%d" % number)


def _become(argv, env, cwd):
    os.environ.update(env)
    os.chdir(cwd)
    time.tzset()
    sys.argv = argv
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old, buffering = getattr(sys, name), 1 if number == 2 or os.isatty(number) else -1
        new = open(number, old.mode, buffering, old.encoding, old.errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def _leave(code):
    """As Python does, short of taking its modules apart, which would copy every page of the fork."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    gc.disable()
    for module in _IMPORTED:
        importlib.import_module(module)
    cli = sys.modules["agentd.cli"]
    cli.build_parser = functools.cache(cli.build_parser)
    for command in "run wait serve show sessions approvals approve cancel status agent doctor".split():
        cli.build_parser(command)
    gc.freeze()
    _become(*_serve())
    gc.enable()
    _leave(cli.main())
