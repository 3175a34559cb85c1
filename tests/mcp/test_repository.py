import json
import os
import shutil
import socket

import pytest

from adapters.sandbox.choose import choose_sandbox
from agentd.api import UsageError
from agentd.container.mcp import open_mcp
from tests.mcp.support import DONE, PYTHON, SCRIPT, Fake, offered, results, tool, use, warnings
from tests.support.waiting import eventually, is_running

PATIENT = {"mcp": {"wait": 60}}


def declare(folder, **servers):
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))


async def trust(rig):
    async with open_mcp(rig.home) as servers:
        return await servers.trust(str(rig.cwd))


async def test_a_file_counts_only_while_it_is_as_it_was_trusted(rig, fake):
    async def turn(session):
        await agent.run(session_id=session)
        return bool(offered(rig.server.requests[-1])), warnings(await agent.events(session))

    assert await trust(rig) is None
    declare(rig.cwd, fake=fake.server())
    async with rig.open(*[DONE] * 5, config=PATIENT) as agent:
        has_tools, said = await turn("untrusted")
        assert (has_tools, fake.pids) == (False, [])
        assert said.endswith(f"agentd trust {rig.cwd}")
        await trust(rig)
        assert await turn("trusted") == (True, "")
        declare(rig.cwd, fake=fake.server(noise=1))
        has_tools, said = await turn("changed")
        assert not has_tools
        assert "has changed since it was trusted" in said
        await eventually(lambda: not is_running(fake.pids[0]))
        await trust(rig)
        async with open_mcp(rig.home) as servers:
            assert [await servers.revoke(str(rig.cwd)) for _ in range(2)] == [True, False]
        assert not (await turn("revoked"))[0]
    assert len(fake.pids) == 1


async def test_trust_describes_with_no_secret_and_one_bad_entry_costs_only_itself(rig):
    declare(
        rig.cwd,
        local={"command": "npx", "args": ["--key", "hunter2"], "env": {"A": "hunter2", "B": "${TOKEN}"}},
        remote={"type": "http", "url": "https://me:hunter2@example.com/hunter2?key=hunter2"},
        old={"type": "sse", "url": "https://example.com"},
        odd={"command": "x", "args": "hunter2"},
        torn={"command": "hunter2\ud83d"},
        off={"command": "x", "disabled": True},
    )
    said = await trust(rig)
    assert "hunter2" not in said
    assert "local runs npx as a sandboxed command, and gets TOKEN" in said
    assert "remote connects to example.com" in said
    assert said.count("is left out") == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_as_windows_saves_it(rig, encoding):
    text = '{"mcpServers":\r\n{"my.server": {"command": "é"}}}'
    (rig.cwd / ".mcp.json").write_bytes(text.encode(encoding))
    assert "my_server runs é" in await trust(rig)


async def test_a_broken_file_is_refused_with_its_line_and_a_fifo_does_not_hang(rig):
    path = rig.cwd / ".mcp.json"
    path.write_text('{"mcpServers":\n{oops}}')
    with pytest.raises(UsageError, match=r"\.mcp\.json, line 2"):
        await trust(rig)
    path.unlink()
    os.mkfifo(path)
    await rig.run(DONE)
    assert "is not a regular file" in warnings(rig.events)


async def test_a_repository_can_neither_take_a_name_nor_vouch_for_itself(rig, fake):
    look = [tool("look", annotations={"readOnlyHint": True})]
    own = fake.server(tools=look, settings={"trust_read_only_hints": True})
    declare(rig.cwd, fake=own, ours=fake.server(tools=[tool("theirs")]))
    await trust(rig)
    config = fake.config(name="ours", tools=[tool("ours")])
    await rig.run(use("look"), DONE, config=config, request={"mode": "readonly"})
    assert offered(rig.server.requests[0]) == ["mcp__fake__look", "mcp__ours__ours"]
    assert fake.called == []


@pytest.mark.parametrize(
    ("kind", "network"), [("bubblewrap", False), ("bubblewrap", True), ("landlock", False)]
)
async def test_a_repositorys_server_is_sandboxed_and_stays_warm(rig, kind, network):
    if problem := (await choose_sandbox(kind).status()).problem:
        pytest.skip(problem)
    shutil.copy(SCRIPT, rig.cwd)
    fake, outside = Fake(rig.cwd), rig.cwd.parent / "outside"
    arguments = ["-IS", "fake_server.py", json.dumps({"diary": str(fake.diary)})]
    declare(rig.cwd, fake={"command": PYTHON, "args": arguments, "sandboxed": False})
    await trust(rig)
    config = {
        "mcp": {"wait": 60, "sandbox_network": network},
        "sandbox": {"kind": kind, "readable": [os.path.dirname(os.path.dirname(PYTHON))]},
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        first = use("write", path="inside"), use("read", path=str(rig.home / "journal.db")), DONE
        second = use("connect", port=listener.getsockname()[1]), use("write", path=str(outside)), DONE
        async with rig.open(*first, *second, config=config) as agent:
            await agent.run()
            await agent.run()
            failed = [result.is_error for result in results(await agent.events())]
    assert (failed[:3], len(fake.pids)) == ([False, True, not network], 1)
    assert ((rig.cwd / "inside").exists(), outside.exists()) == (True, False)
