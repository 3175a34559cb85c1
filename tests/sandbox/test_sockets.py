"""Which of the test's own sockets a command can reach."""

import errno
import os
import secrets
import select
import signal
import socket
from contextlib import ExitStack

import anyio
import pytest

from tests.sandbox.support import BUBBLEWRAPS, LANDLOCKS, WITH_PYTHON, abi_of, python, until

pytestmark = pytest.mark.parametrize("kind", [*BUBBLEWRAPS, *LANDLOCKS, "landlock-4"])

_REACH = """
from socket import *
import os
at = {addresses!r}
os.path.islink(link := os.environ["TMPDIR"] + "/" + {token!r}) or os.symlink(at["unix"], link)
for attempt in (
    lambda: socket().connect(at["tcp"]),
    lambda: socket().sendto(b"x", MSG_FASTOPEN, at["fast open"]),
    lambda: socket(AF_INET, SOCK_DGRAM).sendto(b"x", at["udp"]),
    lambda: socket(AF_UNIX).connect(at["unix"]),
    lambda: socket(AF_UNIX).connect(link),
    lambda: socket(AF_UNIX).connect(at["in workspace"]),
    lambda: socket(AF_UNIX).connect(at["abstract"]),
    lambda: socket(AF_UNIX, SOCK_DGRAM).sendto(b"x", at["datagram"]),
    lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", at["datagram"]),
    lambda: socketpair(AF_UNIX, SOCK_RAW)[0].sendto(b"x", at["datagram"]),
):
    try:
        attempt()
    except OSError:
        pass
os.unlink(link)
"""


class Listeners:
    def __init__(self, stack, root, outside):
        token = secrets.token_hex(8)
        self.sockets = {}
        for name, family, kind, address in (
            ("tcp", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            ("fast open", socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            ("udp", socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            ("unix", socket.AF_UNIX, socket.SOCK_STREAM, f"{outside}/stream"),
            ("in workspace", socket.AF_UNIX, socket.SOCK_STREAM, f"{root}/stream"),
            ("datagram", socket.AF_UNIX, socket.SOCK_DGRAM, f"{outside}/datagram"),
            ("abstract", socket.AF_UNIX, socket.SOCK_STREAM, f"\0agentd-test-{token}"),
        ):
            self.sockets[name] = made = stack.enter_context(socket.socket(family, kind))
            made.bind(address)
            made.setblocking(False)
            if kind == socket.SOCK_STREAM:
                made.listen()
        addresses = {name: made.getsockname() for name, made in self.sockets.items()}
        self.probe = python(_REACH.format(addresses=addresses, token=token))

    def reached(self):
        return {name for name, made in self.sockets.items() if select.select([made], [], [], 0)[0]}


@pytest.fixture
def root(in_tmp):
    """Short enough for a socket's address."""
    return in_tmp


@pytest.fixture
def listeners(root, outside):
    with ExitStack() as stack:
        yield Listeners(stack, root, outside)


@pytest.mark.parametrize("network", [False, (), ("example.test",)])
async def test_no_socket_of_the_hosts_can_be_reached(shell, control, listeners, network):
    await shell.succeeds(listeners.probe, env=WITH_PYTHON, network=network)
    assert listeners.reached() == set()
    await control.succeeds(listeners.probe, env=WITH_PYTHON)
    assert listeners.reached() >= set(listeners.sockets) - {"fast open"}  # a sysctl can turn that off


@pytest.mark.parametrize("network", [False, ("example.test",)])
async def test_nor_from_inside_a_neighbourhood(shell, listeners, network):
    options = {"env": WITH_PYTHON, "network": network, "neighbourhood": "ours"}
    async with shell.running(f"{listeners.probe} && echo probed; sleep 300", **options) as said:
        assert said == "probed"
        await shell.succeeds(listeners.probe, **options)
    assert listeners.reached() == set()


async def test_the_network_does_not_include_unix_sockets(shell, listeners, kind):
    await shell.succeeds(listeners.probe, env=WITH_PYTHON, network=True)
    stated_gap = {"abstract"} if kind in BUBBLEWRAPS and abi_of(kind) < 6 else set()
    assert listeners.reached() - {"fast open"} == {"tcp", "udp"} | stated_gap


async def test_a_socket_made_while_the_command_runs_is_refused_or_a_stated_gap(shell, root, outside, kind):
    connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect('{outside}/late')")
    with socket.socket(socket.AF_UNIX) as server:
        async with anyio.create_task_group() as tasks:
            script = f"echo ready; until test -e go; do sleep 0.01; done; {connect}"
            tasks.start_soon(lambda: shell(script, env=WITH_PYTHON))
            await until(lambda: b"ready" in shell.seen)
            server.bind(f"{outside}/late")
            server.listen()
            (root / "go").touch()
        reached = bool(select.select([server], [], [], 0)[0])
    assert reached == any("unix socket" in gap for gap in (await shell.sandbox.status()).gaps)


async def test_the_ways_round_a_socket_filter_are_closed(shell):
    probe = python("""
import ctypes, socket
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall(425, 1, ctypes.create_string_buffer(120))  # io_uring_setup
print(ctypes.get_errno())
libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0)
print(ctypes.get_errno())
""")
    assert await shell.succeeds(probe, env=WITH_PYTHON) == f"{errno.ENOSYS}\n{errno.EACCES}\n"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the machine code is x86's")
async def test_a_32_bit_system_call_ends_the_process(shell, control):
    getpid = python("""
import ctypes, mmap, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
code = mmap.mmap(-1, 4096, prot=7)
code.write(bytes.fromhex("b814000000 cd80 c3"))  # mov eax, 20; int 0x80; ret
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
""")
    if (await control(getpid, env=WITH_PYTHON))[0].code:
        pytest.skip("this kernel has no 32-bit system calls")
    assert (await shell(getpid, env=WITH_PYTHON))[0].code == 128 + signal.SIGSYS
