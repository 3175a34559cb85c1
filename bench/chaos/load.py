"""Clients that start, steer, cancel and approve, and remember what the daemon acknowledged."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .daemon import Daemon, Json, Line, Refused

MARKS = "marks"  # the file in the workspace that each command appends its own line to
POLICY = '[policy]\nmode = "auto"\napprover = "park"\nask = ["bash(printf *)"]\n'

_POLL_SECONDS = 0.04


@dataclass
class Promises:
    """What was acknowledged for one session."""

    session_id: str
    turns: list[str] = field(default_factory=list)  # steers too
    decisions: dict[str, str] = field(default_factory=dict)


class Abandoned(Exception):
    """The run is over."""


class User:
    """Works through one session after another. It only looks at turns, since a wait would resume them."""

    def __init__(self, name: str, seed: str, daemon: Daemon, marker: str) -> None:
        self.promises: list[Promises] = []
        self.counts: Counter[str] = Counter()
        self.is_waiting = False  # for a turn that was acknowledged
        self.finish, self.abandon = threading.Event(), threading.Event()
        self._name, self._seed, self._daemon, self._marker = name, seed, daemon, marker
        self._line: Line | None = None

    def run(self) -> None:
        with suppress(Abandoned):
            for number in itertools.count():
                if self.finish.is_set():
                    break
                self._session(f"{self._name}-{number}", random.Random(f"{self._seed}/{number}"))
        self._hang_up()

    def _session(self, session_id: str, chance: random.Random) -> None:
        self.promises.append(promises := Promises(session_id))
        later = chance.choices(["queue", "steer", "cancel"], [3, 3, 2], k=chance.randint(0, 3))
        script = self._daemon.workspace.with_name(f"{session_id}.json")
        self._write_script(script, session_id, 1 + len(later), chance)
        self._start(promises, script, "queue")
        self.is_waiting = True
        while turns := self._open_turns(session_id):
            if turns[0]["status"] == "parked":
                self._decide(promises, chance)
            if later and chance.random() < 0.3:
                if (action := later.pop()) == "cancel":
                    self._call("turn/cancel", turn_id=chance.choice(turns)["turn_id"])
                    self.counts["cancels"] += 1
                else:
                    self._start(promises, script, action)
            time.sleep(_POLL_SECONDS)
        self.is_waiting = False

    def _open_turns(self, session_id: str) -> list[Json]:
        try:
            return list(self._call("session/get", session_id=session_id)["open_turns"])
        except Refused as refusal:
            if refusal.kind != "not_found":  # which the audit counts as a loss
                raise
            return []

    def _start(self, promises: Promises, script: Path, delivery: str) -> None:
        turn_id = f"{promises.session_id}-turn-{len(promises.turns)}"
        started = self._call(
            "turn/start",
            prompt="Go on.",
            cwd=str(self._daemon.workspace),
            session_id=promises.session_id,
            turn_id=turn_id,
            model=f"script/{script}",
            delivery=delivery,
        )
        promises.turns.append(turn_id)
        self.counts.update(steers=int(delivery == "steer"), replayed_starts=int(started["replayed"]))

    def _decide(self, promises: Promises, chance: random.Random) -> None:
        for approval in self._call("approval/list", session_id=promises.session_id)["approvals"]:
            approval_id, decision = approval["approval_id"], "allow" if chance.random() < 0.85 else "deny"
            try:
                standing = self._call("approval/decide", approval_id=approval_id, decision=decision)
            except Refused as refusal:
                if refusal.kind != "conflict":  # a cancel got there first
                    raise
            else:
                promises.decisions.setdefault(approval_id, standing["decision"])
                self.counts["decisions"] += 1

    def _write_script(self, path: Path, session_id: str, prompts: int, chance: random.Random) -> None:
        marks = (f"mark-{session_id}-{number}" for number in itertools.count())
        replies: list[Json] = []
        for _ in range(prompts):
            for _ in range(chance.randint(1, 2)):
                calls = [self._tool_call(marks, chance) for _ in range(chance.randint(1, 3))]
                replies.append({"text": "Working on it.", "calls": calls, "delay": chance.uniform(0, 0.02)})
            replies.append({"text": "Done."})
        path.write_text(json.dumps([*replies, {"text": "Noted.", "repeat": 50}]))  # a notice adds a step

    def _tool_call(self, marks: Iterator[str], chance: random.Random) -> Json:
        if chance.random() < 0.25:
            return {"name": "list_files", "arguments": {}}
        child = f"sleep {self._marker} >/dev/null 2>&1"
        detach = chance.choice([f"setsid {child} &", f"(setsid {child} &);", f"(nohup {child} &);"])
        if chance.random() < 0.08:  # it ends by itself, so its notice is in play too
            return {"name": "bash", "arguments": {"command": f"{detach} sleep 0.7; true", "background": True}}
        write = "printf '%s\\n'" if chance.random() < 0.15 else "echo"
        before, after = (f"sleep {chance.uniform(0, most):.3f}" for most in (0.03, 0.2))
        # With `true` last, the shell stays, and its command line shows that the command is running.
        command = f"{detach} {before}; {write} {next(marks)} >> {MARKS}; {after}; true"
        return {"name": "bash", "arguments": {"command": command}}

    def _call(self, method: str, **params: object) -> Json:
        """Repeats the request until some life of the daemon answers it."""
        while not self.abandon.is_set():
            try:
                self._line = self._line or Line(self._daemon.socket)
                return self._line.call(method, **params)
            except OSError:
                self._hang_up()
                time.sleep(0.015)
        raise Abandoned

    def _hang_up(self) -> None:
        if self._line:
            self._line.close()
        self._line = None
