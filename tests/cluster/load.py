"""Clients that keep a cluster busy, and the audit of what they were promised."""

import itertools
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from agentd.client import RpcError
from tests.support.scripts import bash
from tests.support.waiting import until

CLIENTS, TURNS_A_SESSION, STEPS = 6, 2, 4


def model(request):
    """Each call's mark follows from its place in the history, so a repeated step would repeat it."""
    session = re.search(r"You are (\S+)", "\n".join(request.user_texts))[1]
    if request.steps % STEPS == STEPS - 1:
        return "Done."
    effect = f"echo {session}:{request.steps} >> effects"
    if session == "victim" and request.steps == 1:
        return bash(f"{effect}; echo $$ > held; until [ -e go ]; do sleep 0.05; done")
    return bash(f"{effect}; sleep 0.05")


class Load:
    def __init__(self, cluster, doors):
        self.cluster, self.doors = cluster, doors
        self.accepted, self.results = [], {}
        self._stopping = threading.Event()

    def __enter__(self):
        self._threads = ThreadPoolExecutor(CLIENTS)
        self._clients = [self._threads.submit(self._keep_asking, n) for n in range(CLIENTS)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._threads.shutdown(wait=False)

    def start(self, door, session_id, turn_id, **options):
        options = {"session_id": session_id, "turn_id": turn_id, "mode": "auto", **options}
        _patiently(lambda: door.client.start(f"You are {session_id}", door.cwd, **options))
        self.accepted.append((session_id, turn_id))

    def wait(self, door, turn_id):
        self.results[turn_id] = _patiently(lambda: door.client.wait(turn_id))
        return self.results[turn_id]

    def until_more(self, count=CLIENTS):
        wanted = len(self.results) + count
        until(lambda: len(self.results) >= wanted or any(client.done() for client in self._clients))

    def audit(self):
        """Returns the results that said "outcome unknown", by session."""
        self._stopping.set()
        for client in self._clients:
            client.result(60)
        assert {turn_id: result["status"] for turn_id, result in self.results.items()} == {
            turn_id: "completed" for _, turn_id in self.accepted
        }
        effects, unknown = Counter((self.cluster.cwd / "effects").read_text().split()), Counter()
        assert set(effects.values()) == {1}
        for session_id, turns in Counter(session_id for session_id, _ in self.accepted).items():
            events = self.doors[0].client.events(session_id)["events"]
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            types = Counter(event["type"] for event in events)
            assert (types["turn.ended"], types["model.replied"]) == (turns, turns * STEPS)
            steps = (step for step in range(turns * STEPS) if step % STEPS < STEPS - 1)
            results = (event["data"]["result"] for event in events if event["type"] == "tool.finished")
            for step, result in zip(steps, results, strict=True):
                has_happened = effects.pop(f"{session_id}:{step}", 0)
                if "outcome unknown" in result["text"]:
                    unknown[session_id] += 1
                else:
                    assert (has_happened, result.get("is_error", False)) == (1, False), result
        assert not effects
        return unknown

    def _keep_asking(self, client):
        for n in itertools.count():
            if self._stopping.is_set():
                return
            turn_id = f"turn-{client}-{n}"
            self.start(self.doors[n % 2], f"load-{client}-{n // TURNS_A_SESSION}", turn_id)
            self.wait(self.doors[1 - n % 2], turn_id)


def _patiently(request):
    def answered():
        try:
            return request()
        except RpcError as error:
            if error.kind != "storage":
                raise

    return until(answered)
