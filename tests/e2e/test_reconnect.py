"""Clients whose daemon goes away, and comes back or does not."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest

from agentd.client import AsyncClient, Client, Disconnected, NoDaemon, RpcError
from agentd.places import socket_address
from tests.e2e.test_terminal import Terminal
from tests.support.scripts import bash, calls, write
from tests.support.site import finished
from tests.support.waiting import PATIENCE, freeze

HELD = {"text": "Never finished.", "hold": True}
JSON = ("--output", "json")


class Relay:
    """A socket that outlives daemons, as systemd's does. It can lose or replace a chosen line."""

    def __init__(self, site):
        self.path, self._daemon = site.folder / "relay.sock", site.socket
        self.env = {"AGENTD_SOCKET": str(self.path)}
        self.requests, self.faults = [], []
        self.open = threading.Event()  # until then, connections wait unanswered
        self.open.set()
        self._listener = socket.socket(socket.AF_UNIX)
        with socket_address(str(self.path)) as address:
            self._listener.bind(address)
        self._listener.listen()
        self._threads = ThreadPoolExecutor(64)
        self._threads.submit(self._accept)

    def lose(self, what, method, *, then_close=False):
        """`what` is "request" or "answer"."""
        self.faults.append((what, method, then_close))

    def refuse(self, method, kind, times=1):
        """A stream is answered, and fails then."""
        self.faults += [(kind, method, False)] * times

    def count(self, method):
        return sum(request["method"] == method for request in self.requests)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.open.set()
        self._threads.shutdown(wait=False)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._threads.submit(self._relay, self._listener.accept()[0])

    def _relay(self, client):
        with client, socket.socket(socket.AF_UNIX) as daemon, suppress(OSError):
            self.open.wait()
            with socket_address(str(self._daemon)) as address:
                daemon.connect(address)
            after_answer = []
            back = self._threads.submit(self._relay_back, daemon, client, after_answer)
            try:
                self._relay_forth(client, daemon, after_answer)
            finally:
                daemon.shutdown(socket.SHUT_RDWR)
                back.result()

    def _relay_forth(self, client, daemon, after_answer):
        with client.makefile("rb") as lines:
            for line in lines:
                self.requests.append(request := json.loads(line))
                fault = next((fault for fault in self.faults if fault[1] == request["method"]), None)
                if fault:
                    self.faults.remove(fault)
                    what, method, then_close = fault
                    if then_close:
                        self.open.clear()
                    if what == "request":
                        return
                    if what != "answer" and method != "turn/follow":
                        client.sendall(_line(id=1, error=_retryable(what)))
                        continue
                    after_answer.append(what)
                daemon.sendall(line)

    def _relay_back(self, daemon, client, after_answer):
        with suppress(OSError), daemon.makefile("rb") as lines:
            for line in lines:
                if after_answer:
                    if after_answer != ["answer"]:
                        client.sendall(line + _line(method="failure", params=_retryable(after_answer[0])))
                    break
                client.sendall(line)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)


def _line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def _retryable(kind):
    return {"code": -32004, "message": f"trouble with {kind}", "data": {"kind": kind, "retryable": True}}


class Blocking:
    """An AsyncClient, called as a Client is."""

    def __init__(self, *arguments, **options):
        self._client = AsyncClient(*arguments, **options)

    def __getattr__(self, name):
        async def call(arguments, options):
            made = getattr(self._client, name)(*arguments, **options)
            return [item async for item in made] if name == "follow" else await made

        return lambda *arguments, **options: anyio.run(call, arguments, options)


@pytest.fixture
def daemon(site):
    site.configure(daemon={"stop_grace": 0})
    return site.serve()


@pytest.fixture
def relay(site, daemon):
    relay = Relay(site)
    yield relay
    relay.close()


def stop(daemon, number=signal.SIGKILL):
    daemon.send_signal(number)
    daemon.wait()


def notices_the_loss(process):
    assert any("trying again" in line and "agentd doctor" in line for line in process.stderr)


def stored(site, session="s"):
    return site.client.events(session)["events"]


def events(items):
    return [item for item in items if "seq" in item]


def test_a_restart_is_invisible_to_every_waiting_client(site, daemon):
    site.server.add(bash("echo ran >> effects"), HELD, HELD, "Done.")
    flags = ("--mode", "auto", "--session", "s", "--turn-id", "t")
    run = site.spawn("run", *flags, "--output", "jsonl", "Go.")
    site.server.wait_for_requests(2)
    wait = site.spawn("wait", "t")
    assert "turn t" in wait.stderr.readline()
    clients = [Client(site.socket), Blocking(site.socket)]
    assert [client.turn("t")["status"] for client in clients] == ["running"] * 2

    def subscribed(items):
        heard = []
        while not heard or heard[-1]["type"] != "turn.ended":
            heard.append(next(items))
        return heard

    with ThreadPoolExecutor(5) as pool:
        waits = [pool.submit(client.wait, "t") for client in clients]
        follows = [pool.submit(lambda client=client: list(client.follow("t"))) for client in clients]
        subscription = pool.submit(subscribed, clients[0].subscribe("s"))
        stop(daemon, signal.SIGTERM)
        second = site.serve()
        site.server.wait_for_requests(3)
        stop(second)
        site.serve()
    run, wait = finished(run), finished(wait)
    assert (run.returncode, run.result["text"], wait.returncode, wait.stdout) == (0, "Done.", 0, "Done.\n")
    assert [frame["type"] for frame in run.frames].count("result") == 1
    for heard in (run.frames, subscription.result(), *(follow.result() for follow in follows)):
        assert events(heard) == stored(site)
    assert [waited.result() for waited in waits] == [run.result] * 2
    assert (site.cwd / "effects").read_text() == "ran\n"


def test_a_run_outlasts_daemons_that_inherit_their_socket(site):
    site.server.add(HELD, "Done.")
    [agentd] = site.command
    activate = 'exec 3<&0 </dev/null; LISTEN_FDS=1 LISTEN_PID=$$ exec "$0" serve'
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(str(site.socket)) as address:
            listener.bind(address)
        listener.listen()
        run = site.spawn("run", "--session", "s", "--output", "jsonl", "Go.")
        listener.settimeout(PATIENCE)
        listener.accept()[0].close()  # a daemon that died before it answered
        site.command = ["sh", "-c", activate, agentd]
        first = site.spawn(stdin=listener)
        site.server.wait_for_requests(1)
        stop(first)
        site.spawn(stdin=listener)
        run = finished(run)
        assert (run.returncode, run.result["text"], events(run.frames)) == (0, "Done.", stored(site))


@pytest.mark.parametrize("lost", ["request", "answer"])
def test_a_start_that_got_no_answer_runs_once_and_is_no_replay(site, relay, lost):
    site.server.add({"text": "Hello.", "repeat": 20})
    for client in (Client(relay.path), Blocking(relay.path)):
        name = type(client).__name__
        for turn_id, replayed in ((None, False), (name, False), (name, True)):
            relay.lose(lost, "turn/start")
            started = client.start("Hi.", site.cwd, session_id="s", turn_id=turn_id)
            assert (started["replayed"], client.wait(started["turn_id"])["text"]) == (replayed, "Hello.")
    relay.lose(lost, "turn/start")
    run = site.agentd("run", "--session", "s", "--output", "jsonl", "Hi.", env=relay.env)
    assert events(run.frames) == stored(site)[-len(events(run.frames)) :]
    assert (run.returncode, run.frames[0]["type"]) == (0, "turn.accepted")
    relay.lose(lost, "turn/start")
    detached = site.agentd("run", "--session", "s", "--detach", *JSON, "Hi.", env=relay.env).result
    assert (detached["replayed"], site.client.wait(detached["turn_id"])["text"]) == (False, "Hello.")
    assert (relay.count("turn/start"), len(site.server.requests)) == (16, 6)


def test_a_steer_is_never_sent_twice_but_a_cancel_is(site, relay):
    site.server.add(HELD)
    site.client.start("Go.", site.cwd, session_id="s", turn_id="t")
    for client in (Client(relay.path), Blocking(relay.path)):
        relay.lose("answer", "session/steer")
        with pytest.raises(Disconnected, match="may or may not"):
            client.steer("s", "Shorter.")
    assert relay.count("session/steer") == 2
    relay.lose("request", "turn/cancel")
    relay.lose("answer", "turn/wait")
    assert site.agentd("cancel", "t", env=relay.env).stdout == "turn t cancelled\n"


def test_a_retryable_error_is_retried_in_a_stream_and_reported_at_the_start(site, relay):
    site.server.add("Hello.")
    site.client.run("Hi.", site.cwd, session_id="s", turn_id="t")
    for kind in (Client, Blocking):
        relay.refuse("turn/follow", "storage", times=2)
        assert events(kind(relay.path).follow("t")) == stored(site)
        relay.refuse("turn/wait", "overloaded")
        assert kind(relay.path).wait("t")["text"] == "Hello."
        relay.refuse("turn/start", "overloaded")
        with pytest.raises(RpcError, match="overloaded"):
            kind(relay.path).start("Hi.", site.cwd)
    relay.refuse("turn/start", "storage")
    refused = site.agentd("run", *JSON, "Hi.", env=relay.env)
    assert (refused.returncode, refused.stdout, relay.count("turn/start")) == (1, "", 3)
    relay.refuse("turn/follow", "storage")
    assert site.agentd("wait", "t", env=relay.env).stdout == "Hello.\n"
    relay.refuse("turn/follow", "storage", times=1000)
    spent = site.agentd("wait", "t", *JSON, "--reconnect", "0.3", env=relay.env)
    assert (spent.returncode, spent.result["error"]["kind"]) == (1, "storage")


def test_patience_ends_in_an_honest_result_and_never_in_a_standalone_run(site, daemon):
    site.server.add(HELD, "Not for the client to fetch.")
    run = site.spawn("run", *JSON, "--reconnect", "0.3", "Go.")
    site.server.wait_for_requests(1)
    clients = [kind(site.socket, reconnect=0.1) for kind in (Client, Blocking)]
    assert [client.status()["pid"] for client in clients] == [daemon.pid] * 2
    stop(daemon)
    run = finished(run)
    assert (run.returncode, run.result["error"]["kind"], len(site.server.requests)) == (1, "disconnected", 1)
    assert f"agentd wait {run.result['turn_id']}" in run.result["error"]["message"]
    for client in clients:
        with pytest.raises(NoDaemon):
            client.wait(run.result["turn_id"])


def test_a_socket_that_accepts_is_waited_on_but_only_within_the_patience(site, relay):
    site.server.add("Hello.")
    for kind in (Client, Blocking):
        relay.lose("request", "turn/start", then_close=True)
        with pytest.raises(Disconnected, match=r"not back within 0\.1 s"):
            kind(relay.path, reconnect=0.1).start("Hi.", site.cwd)
        relay.open.set()
    relay.lose("answer", "turn/start", then_close=True)
    unanswered = site.agentd("run", *JSON, "--reconnect", "0.1", "Hi.", env=relay.env).result
    assert "If the turn is stored" in unanswered["error"]["message"]
    relay.open.set()
    relay.lose("request", "turn/follow", then_close=True)
    late = site.spawn("wait", unanswered["turn_id"], env=relay.env)
    notices_the_loss(late)
    relay.open.set()
    assert finished(late).stdout == "Hello.\n"


def test_a_signal_while_the_daemon_is_away_cancels_the_turn_at_its_return(site, daemon):
    site.server.add({**HELD, "repeat": 4})
    patient = site.spawn("run", *JSON, "--turn-id", "t", "Go.")
    hasty = site.spawn("run", *JSON, "--turn-id", "u", "--reconnect", "0.1", "Go.")
    site.server.wait_for_requests(2)
    freeze(daemon)
    hasty.terminate()
    stop(daemon)
    hasty = finished(hasty)
    notices_the_loss(patient)
    freeze(patient)  # so that a slow start does not use up its time
    patient.terminate()
    site.serve()
    patient.send_signal(signal.SIGCONT)
    patient = finished(patient)
    assert (hasty.returncode, "not confirmed" in hasty.result["error"]["message"]) == (143, True)
    assert (patient.returncode, patient.result) == (143, site.client.wait("t"))
    assert site.client.turn("u")["status"] != "cancelled"


def test_a_signal_keeps_a_lost_start_from_being_sent_again(site, relay):
    relay.lose("request", "turn/start", then_close=True)
    run = site.spawn("run", *JSON, "Go.", env=relay.env)
    notices_the_loss(run)
    run.send_signal(signal.SIGINT)
    relay.open.set()
    run = finished(run)
    assert (run.returncode, run.result["status"], run.result["error"]) == (130, "cancelled", None)
    assert (relay.count("turn/start"), site.client.sessions()["sessions"]) == (1, [])


def test_a_prompt_comes_back_and_a_lost_decision_is_sent_again(site, daemon, relay):
    site.env |= relay.env
    site.server.add(calls(write("a")), calls(write("b")), "Done.")
    terminal = Terminal(site, "run", "Go.")
    site.env["AGENTD_SOCKET"] = str(site.socket)
    terminal.answers("")
    stop(daemon)
    terminal.shows("trying again")
    site.serve()
    relay.lose("request", "approval/decide")
    assert "+++ b/a" in terminal.answers("y\n")
    assert "+++ b/b" in terminal.answers("y\n")
    assert terminal.ends() == (0, "Done.\n")
    assert (relay.count("approval/decide"), len(list(site.cwd.iterdir()))) == (3, 2)


@pytest.mark.parametrize("seconds", ["-1", "nan", "inf"])
def test_patience_is_bounded(site, seconds):
    assert "not a number of seconds" in site.agentd("run", f"--reconnect={seconds}", "Go.").stderr
    with pytest.raises(ValueError, match="reconnect"):
        Client(reconnect=float(seconds))
