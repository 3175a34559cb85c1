"""What stays on one host or in one worker, when its session goes on at another."""

from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentd.api import Extensions, TurnRequest
from agentd.container import tending
from agentd.service import rewinds
from agentd.service.workspaces import Workspaces
from ports.errors import Conflict
from tests.a2a.conftest import notices, peer, query, remote, send, task_id  # noqa: F401
from tests.children.support import results, workspace
from tests.cluster.members import members_of
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import call, calls, write
from tests.support.waiting import eventually, is_running, written
from tests.telemetry.conftest import receiver  # noqa: F401
from tests.vendors.support import INIT, Fake, answers, lent
from tests.vendors.test_native import shell
from tests.worktrees.conftest import Repository

pytestmark = pytest.mark.cluster

DONE = {"text": "Done."}
ONE_SLOT = {"limits": {"max_concurrent_turns": 1}}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(tending, "_INTERVAL", 0.05)


def job(name):
    return calls(call("bash", command=f"echo $$ > {name}.pid; exec sleep 600", background=True))


async def until_killed(path):
    await eventually(lambda: not is_running(written(path)))


async def warnings(door, session_id="s"):
    return "\n".join(event.text for event in await door.events(session_id) if event.type == "turn.warned")


async def test_a_job_ends_with_a_cancel_a_change_of_mode_or_a_move(cluster):
    cluster.configure(**ONE_SLOT, background={"wait_at_end": 0}, policy={"ask": ["read_file(asked.txt)"]})
    add, gate = cluster.server.add, Gate()
    async with members_of(cluster) as members:
        a = await members.door("a")
        await members.worker("x", Extensions(tools=[FunctionTool("meet", gate.pass_through)]))
        asks = calls(call("read_file", path="asked.txt"))
        add(job("cancelled"), asks, job("lowered"), DONE, job("moved"), DONE)
        parked = await a.run(approver="park", session_id="one")
        await a.run(session_id="two")
        await a.run()
        await eventually(lambda: len([*filter(written, cluster.cwd.glob("*.pid"))]) == 3)
        await a.service.cancel(parked.turn_id)
        await until_killed(cluster.cwd / "cancelled.pid")
        assert is_running(written(cluster.cwd / "lowered.pid"))
        await a.service.change_mode("two", "readonly", "ana")
        await until_killed(cluster.cwd / "lowered.pid")
        assert is_running(written(cluster.cwd / "moved.pid"))

        add(calls(call("meet")), DONE, DONE)
        await a.start(session_id="in-the-way")
        await gate.reached.wait()
        await members.worker("y")
        await a.run()
        assert "is gone, and its outcome is unknown" in "".join(cluster.server.requests[-1].user_texts)
        await until_killed(cluster.cwd / "moved.pid")


async def test_a_cli_goes_on_at_another_host_and_leaves_nothing_behind(cluster):
    fake = Fake(SimpleNamespace(home=cluster.folder / "home-y"))
    asks = fake.config([INIT, shell("touch a")], tools="native")
    cluster.configure(**asks)
    async with members_of(cluster) as members:
        a, x = await members.door("a"), await members.worker("x")
        parked = await a.run(mode="standard", approver="park")
        await members.stop(x)
        y = await members.worker("y", **fake.config(answers("Done.", shell("touch a")), tools="native"))
        await a.decide_all("allow")
        assert (await a.service.wait(parked.turn_id)).status == "completed"
        assert "has not run" in fake.logged("prompt")[0]

        await a.service.housekeeping.delete("s")
        await eventually(lambda: not list(y.home.glob("vendors/*")))

        await members.reload(y, **fake.config([INIT, lent("bash", command="touch b")], tools="lent"))
        request = TurnRequest("Go.", str(cluster.cwd), "t", mode="standard", approver="prompt")
        turn_id = (await a.service.start(request, attended=True)).turn_id
        await eventually(a.service.approvals)
        await y.service.housekeeping.suspend()  # so that it is the door that closes the turn
        assert clis(fake)
        await a.service.cancel(turn_id)
        await eventually(lambda: not clis(fake))


def clis(fake):
    def runs_it(path):
        with suppress(OSError):
            return bytes(fake.path) in path.read_bytes().split(b"\0")

    return [path for path in Path("/proc").glob("[0-9]*/cmdline") if runs_it(path)]


async def test_a_door_leaves_another_hosts_agent_alone(cluster):
    local = cluster.folder / "local"
    local.mkdir()
    workspace(local, ana=None)
    repo, mirror = Repository(local / "ana"), local / "ana/session.jsonl"
    cluster.server.add(calls(write("asked.txt")), DONE)
    async with members_of(cluster) as members:
        a, b, worker = await members.door("a"), await members.door("b"), await members.worker("a")
        await Workspaces(a.service.setup, str(local)).initialise("ana", False)
        turn = {"agent": "ana", "cwd": str(local), "session_id": None}
        parked = await a.run("First.", **turn, mode="standard", approver="park")
        await members.stop(worker)
        before = repo.git("rev-parse", "HEAD"), mirror.exists() and mirror.read_text()
        await b.service.cancel(parked.turn_id)
        await members.stop(b)
        assert "behind until the next turn: the turn's files are on host a" in await warnings(
            a, parked.session_id
        )
        assert (repo.git("rev-parse", "HEAD"), mirror.exists() and mirror.read_text()) == before

        await members.worker("a")
        await a.run("Second.", **turn)
    assert all(prompt in repo.git("show", "HEAD:session.jsonl") for prompt in ("First.", "Second."))


async def test_trust_memory_and_snapshots_say_which_host_has_them(cluster):
    cluster.configure(
        snapshots={"enabled": True}, memory={"enabled": True}, policy={"ask": ["write_file(asked.txt)"]}
    )
    Repository(cluster.cwd).put({".agentd/config.toml": 'policy.allow = ["bash(make *)"]'})
    trusted = cluster.host("a").agentd("trust", ".", env={"AGENTD_HOME": str(cluster.folder / "home-a")})
    assert "This holds on host a only" in trusted.stdout
    save = call("memory", action="write", name="note", content="Remember.")
    cluster.server.add(calls(save, write("new.txt")), calls(write("asked.txt")), DONE)
    async with members_of(cluster) as members:
        a, x = await members.door("a"), await members.door("x")
        first = await members.worker("x")
        turn_id = (await a.run(approver="park")).turn_id
        await members.stop(first)
        await members.worker("a")  # where a snapshot would now be of the turn's middle
        await a.decide_all("allow")
        await a.service.wait(turn_id)
        assert f"on host x: {cluster.cwd}/.agentd/config.toml is not trusted" in await warnings(a)
        assert "memory is on host x only" in (await results(a))[0].text

        with pytest.raises(Conflict, match=f"the snapshot of {turn_id} is on host x"):
            await rewinds.preview(a.service, turn_id)
        shown = await rewinds.preview(x.service, turn_id)
        await rewinds.apply(x.service, turn_id, shown.digest, conversation=False)
        assert not list(cluster.cwd.glob("*.txt"))

        (local := cluster.folder / "local").mkdir()
        cluster.server.add(calls(write("new.txt")), DONE)
        turn_id = (await a.run(cwd=str(local), session_id="t")).turn_id
        with pytest.raises(Conflict, match=f"the workspace of {turn_id} is on host a"):
            await rewinds.preview(x.service, turn_id)


async def test_a_remote_task_and_a_trace_survive_a_move(cluster, remote, receiver):  # noqa: F811
    cluster.configure(**peer(remote, {"wait_at_end": 0}), **receiver.config())
    cluster.configure(policy={"ask": ["write_file(asked.txt)"]})
    cluster.server.add(send("slow 42 papers"), calls(write("asked.txt")))
    async with members_of(cluster) as members:
        a, x = await members.door("a"), await members.worker("x")
        parked = await a.run(approver="park")
        cluster.server.add(query(task_id=task_id(await a.events())), DONE)
        await members.stop(x)
        await members.worker("y")
        await a.decide_all("allow")
        await a.service.wait(parked.turn_id)
        assert "on another host, the task is followed there" in (await results(a))[-1].text

        await members.door("x")
        remote.may_finish.set()
        await eventually(lambda: not list(x.home.glob("a2a/pending/*")))
        cluster.server.add(DONE)
        await a.run(traceparent=f"00-{'a' * 32}-{'b' * 16}-01")
        assert ["42 papers" in notice for notice in notices(await a.events())] == [True]
    receiver.spans = [span for span in receiver.spans if span.trace != "a" * 32]
    assert receiver.root().marks.count("turn.resumed") == 1
    assert len(receiver.named("execute_tool")) == 3
