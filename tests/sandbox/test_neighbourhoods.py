"""Who reaches a server that a command has started."""

import os
import select
import socket
from contextlib import AsyncExitStack, suppress

import anyio
import pytest

from adapters.sandbox import landlock
from tests.sandbox.support import (
    BUBBLEWRAPS,
    WITH_LOOPBACK,
    WITH_PYTHON,
    Shell,
    abi_of,
    python,
    unavailable,
    working_sandbox,
)

OURS = {"env": WITH_PYTHON, "neighbourhood": "ours"}
SERVER = python("""
import socket
server = socket.create_server(("", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as client:
        client.sendall(b"served")
""")


@pytest.fixture(params=WITH_LOOPBACK)
def kind(request):
    if request.param not in BUBBLEWRAPS and abi_of(request.param) < 4:
        unavailable("loopback needs Landlock 4")
    return request.param


async def reaches(shell, port, **options):
    _, output = await shell(f"cat < /dev/tcp/127.0.0.1/{int(port)}", **options)
    assert output == "served" or "Connection refused" in output, output
    return output == "served"


def shared_descriptors():
    found = []
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            found.append(os.readlink(f"/proc/self/fd/{name}"))
    return [target for target in found if target.startswith(("net:", "/memfd:listeners"))]


async def test_only_its_neighbours_reach_a_background_server(shell):
    async with shell.running(SERVER, **OURS) as port:
        assert await reaches(shell, port, **OURS)
        assert not await reaches(shell, port)
        assert not await reaches(shell, port, neighbourhood="theirs")
        assert not await reaches(shell, port, neighbourhood="theirs", background=True)
    assert not await reaches(shell, port, **OURS)


async def test_it_lasts_as_long_as_any_background_command_and_no_longer(shell):
    async with anyio.create_task_group() as tasks:
        done = [anyio.Event(), anyio.Event()]
        tell, told = anyio.create_memory_object_stream(4)

        async def serve(number):
            async with shell.running(SERVER, **OURS) as port:
                await tell.send((number, port))
                await done[number].wait()
            await tell.send(None)

        with tell, told:
            tasks.start_soon(serve, 0)  # at the same moment, and they must still share one
            tasks.start_soon(serve, 1)
            ports = dict([await told.receive(), await told.receive()])
            assert await reaches(shell, ports[0], **OURS)
            done[0].set()
            await told.receive()
            assert [await reaches(shell, ports[number], **OURS) for number in (0, 1)] == [False, True]
            assert len(shared_descriptors()) == 1
            done[1].set()
            await told.receive()
    assert shared_descriptors() == []


async def test_a_neighbour_shares_no_files_and_gains_no_power(shell, kind):
    async with shell.running("touch $TMPDIR/own; echo $TMPDIR/own; exec sleep 300", **OURS) as path:
        await shell.fails(f"cat {path}", **OURS)
        output = await shell.succeeds("ls /proc/$$/fd; id -u; grep CapEff /proc/self/status", **OURS)
        assert output.split() == ["0", "1", "2", str(os.getuid()), "CapEff:", "0" * 16]
        if kind in BUBBLEWRAPS:
            assert "sleep" not in await shell.succeeds("cat /proc/[0-9]*/comm", **OURS)
            # The kernel names a namespace's owner only to those in or above that user namespace.
            owner = python("import fcntl; fcntl.ioctl(open('/proc/self/ns/net'), 0xB701)")
            assert "PermissionError" in await shell.fails(owner, **OURS)


async def test_neighbours_with_domains_each_have_a_proxy_and_pass_it_by(shell):
    listed = OURS | {"network": ("example.test",)}
    async with shell.running(f"echo -n $HTTP_PROXY' '; {SERVER}", **listed) as said:
        proxy, port = said.split()
        assert await reaches(shell, port, **listed)
        own, direct = (await shell.succeeds("echo $HTTP_PROXY $NO_PROXY", **listed)).split()
        assert own != proxy
        assert "127.0.0.1" in direct
        ask = (
            r"exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; printf 'CONNECT a.test:443 HTTP/1.1\r\n\r\n' >&3"
        )
        assert "403" in await shell.succeeds(f"{ask}; head -1 <&3", **listed)
        assert not await reaches(shell, proxy.rpartition(":")[2], **OURS)


async def test_the_hosts_network_is_not_part_of_the_neighbourhood(shell, kind):
    async with AsyncExitStack() as stack:
        private = await stack.enter_async_context(shell.running(SERVER, **OURS))
        on_loopback = SERVER.replace('""', '"127.0.0.1"')
        public = await stack.enter_async_context(shell.running(on_loopback, network=True, **OURS))
        assert await reaches(shell, public, network=True, **OURS)
        assert not await reaches(shell, public, **OURS)
        stated = any("host's loopback" in gap for gap in (await shell.sandbox.status()).gaps)
        assert await reaches(shell, private, network=True, **OURS) == stated


async def test_a_command_reaches_its_own_servers_as_a_test_suite_would(shell):
    suite = python("""
import asyncio, os, socket

async def main():
    server = await asyncio.start_server(lambda _, to: to.write(b"async\\n"), "127.0.0.1", 0, reuse_port=True)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
    print((await reader.readline()).decode(), end="")

asyncio.run(main())
unbound = socket.socket()
unbound.listen()
servers = [unbound]
if socket.has_dualstack_ipv6():
    servers.append(socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True))
for server in servers:
    client = socket.create_connection(("localhost", server.getsockname()[1]))
    server.accept()[0].sendall(b"x")
    assert (client.recv(1), os.get_blocking(client.fileno())) == (b"x", True)
local = socket.create_server(os.environ["TMPDIR"] + "/socket", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect(local.getsockname())
""")
    assert await shell.succeeds(suite, env=WITH_PYTHON) == "async\n"


async def test_a_port_that_has_passed_to_the_host_is_closed_again(shell):
    once = python("import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
    async with shell.running(f"echo $({once}); sleep 300", **OURS) as port:
        with socket.create_server(("127.0.0.1", int(port))) as hosts:
            assert not await reaches(shell, port, **OURS)
            assert not select.select([hosts], [], [], 0)[0]


@pytest.mark.parametrize("kind", ["landlock", "landlock-4"], indirect=True)
class TestOnTheHostsLoopback:
    async def test_a_server_gets_loopback_only(self, shell):
        probe = python("""
import socket
unbound = socket.socket()
unbound.listen()
print(socket.create_server(("0.0.0.0", 0)).getsockname()[0], unbound.getsockname()[0], flush=True)
socket.socket().bind(("127.0.0.2", 0))
""")
        output = await shell.fails(probe, env=WITH_PYTHON)
        assert output.startswith("127.0.0.1 127.0.0.1\n")
        assert "PermissionError" in output

    async def test_it_cannot_share_a_port_with_the_hosts_server(self, shell):
        with socket.create_server(("127.0.0.1", 0), reuse_port=True) as hosts:
            share = python(f"import socket; socket.create_server({hosts.getsockname()}, reuse_port=True)")
            assert "already in use" in await shell.fails(share, env=WITH_PYTHON)

    async def test_changing_the_address_during_the_call_gains_nothing(self, shell):
        with socket.create_server(("127.0.0.1", 0)) as hosts:
            race = python(f"""
import ctypes, os, socket, struct, sys, threading
sys.setswitchinterval(1e-5)
libc, own = ctypes.CDLL(None), socket.create_server(("127.0.0.1", 0), backlog=1000)
ports = own.getsockname()[1], {hosts.getsockname()[1]}
forms = [struct.pack("H", 2) + struct.pack("!H4B8x", port, 127, 0, 0, 1) for port in ports]
forms.append(struct.pack("H14x", socket.AF_UNIX))
address = ctypes.create_string_buffer(16)

def change():
    while True:
        for form in forms:
            ctypes.memmove(address, form, 16)

threading.Thread(target=change, daemon=True).start()
connected = 0
while connected < 30:
    with socket.socket() as client:
        connected += libc.connect(client.fileno(), address, 16) == 0
os._exit(0)
""")
            await shell.succeeds(race, env=WITH_PYTHON)
            assert not select.select([hosts], [], [], 0)[0]


async def test_without_pidfd_getfd_landlock_refuses_servers_and_says_so(root, monkeypatch):
    monkeypatch.setattr(landlock, "borrowing_refused", lambda: "Operation not permitted")
    shell = Shell(await working_sandbox("landlock"), root)
    assert "PermissionError" in await shell.fails(SERVER, background=True, **OURS)
    assert any("pidfd_getfd" in gap for gap in (await shell.sandbox.status()).gaps)
