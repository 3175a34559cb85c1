"""One daemon under load, killed over and over."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

from bench.waiting import holds_within

from .audit import Tally, audit
from .daemon import PATIENCE, Broken, Daemon, Line
from .load import MARKS, POLICY, User
from .orphans import Marked

_USERS = 4
_AIMS = ["start-up"] * 3 + ["recovery"] * 3 + ["work"] * 14


class Lane:
    def __init__(self, folder: Path, sandbox: str, seed: str, halt: threading.Event) -> None:
        self.tally, self.sandbox = Tally(), sandbox
        self._daemon = Daemon(folder, f'{POLICY}[sandbox]\nkind = "{sandbox}"\n')
        self._marked, self._chance, self._halt = Marked(), random.Random(seed), halt
        self._users = [User(f"u{n}", f"{seed}/{n}", self._daemon, self._marked.marker) for n in range(_USERS)]
        self._marks = self._daemon.workspace / MARKS
        self._marks.touch()
        self._leftovers: set[int] = set()
        self._start_seconds = 0.0

    def run(self, kills: int) -> None:
        with ThreadPoolExecutor(_USERS) as threads:
            try:
                self._start()
                with closing(Line(self._daemon.socket)) as line:
                    self.sandbox = line.working_sandbox()
                self._daemon.stop()
                working = [threads.submit(user.run) for user in self._users]
                for aim in self._aims(kills):
                    self._live_and_die(aim)
                    self._check(working)
                    if self.tally.counts["stalls"]:  # the audit will say which turns are stuck
                        break
                self._finish(working)
            finally:
                for user in self._users:
                    user.abandon.set()
                self._daemon.kill()
                self._marked.kill(self._marked.alive())

    def _aims(self, kills: int) -> list[str]:
        """Shuffled a deck at a time, so that a short run has its share of each."""
        decks = (self._chance.sample(_AIMS, len(_AIMS)) for _ in range(0, kills, len(_AIMS)))
        return [aim for deck in decks for aim in deck][:kills]

    def _live_and_die(self, aim: str) -> None:
        chance = self._chance
        if aim == "start-up":  # most of which is imports: the journal is opened near its end
            self._daemon.start()
            holds_within(self._daemon.is_listening, self._start_seconds * chance.triangular(0.3, 1.1, 1))
        else:
            self._start()
            if aim == "work":  # paced by progress, so that a slow machine gets as much done in a life
                self._await_effects(chance.randint(1, 4))
            time.sleep(chance.uniform(0, 0.08 if aim == "work" else 0.04))
        self._kill(aim)

    def _start(self) -> None:
        began = time.monotonic()
        self._daemon.start()
        self._daemon.until_listening()
        self._start_seconds = time.monotonic() - began
        self._note_orphans("the next start", self._leftovers)
        self._leftovers = set()

    def _await_effects(self, count: int) -> None:
        with self._marks.open("rb") as marks:
            marks.seek(0, 2)
            for _ in range(count):
                if not holds_within(lambda: self._daemon.is_listening() and marks.readline(), PATIENCE):
                    self.tally.fault("stalls", f"no command ran for {PATIENCE:g} s")
                    return

    def _kill(self, aim: str) -> None:
        running = self._marked.alive() - self._leftovers
        detached = sum(map(self._marked.is_detached, running))
        self._daemon.require_alive()
        self._daemon.kill()
        log = self._daemon.log
        phase = "start_up" if '"listening"' not in log else "work" if aim == "work" else "recovery"
        self.tally.counts.update(
            {"kills": 1, f"kills_in_{phase}": 1},
            kills_with_turns=int(any(user.is_waiting for user in self._users)),
            kills_with_commands=int(len(running) > detached),
            kills_with_detached=int(detached > 0),
        )
        self._note_errors(log)
        if self.sandbox == "off":  # only the next start can end these
            self._leftovers = self._marked.alive()
        else:
            self._note_orphans("a kill")

    def _note_orphans(self, outlived: str, among: set[int] | None = None) -> None:
        for orphan in self._marked.survivors(among):
            self.tally.fault("orphans", f"{orphan} outlived {outlived}")

    def _note_errors(self, log: str) -> None:
        for entry in log.splitlines():
            if '"level": "error"' in entry:
                self.tally.fault("errors_logged", entry[-1500:])

    def _check(self, working: list[Future[None]]) -> None:
        if self._halt.is_set():
            raise Broken("the run was halted")
        for user in working:
            if user.done() and (error := user.exception()):
                raise Broken(f"a client failed: {error!r}")

    def _finish(self, working: list[Future[None]]) -> None:
        """A last life is left to finish every turn. Any that it does not finish is lost."""
        for user in self._users:
            user.finish.set()
        self._start()
        wait(working, PATIENCE)
        self._check(working)
        sessions = [promises for user in self._users for promises in user.promises]
        with closing(Line(self._daemon.socket)) as line:
            audit(line, sessions, Counter(self._marks.read_text().split()), self.tally)
        for user in self._users:
            self.tally.counts.update(user.counts)
        self._daemon.stop()
        self._note_errors(self._daemon.log)
        self._note_orphans("the last stop")
