"""`agentd run` with a person at a real terminal."""

import os
import pty
import select
import signal
import sys
import threading

import pytest

from agentd.client._channel import wait_readable
from tests.support.scripts import bash, call, calls, write
from tests.support.site import finished
from tests.support.waiting import PATIENCE, until


class Terminal:
    def __init__(self, site, *arguments, typed_ahead=""):
        self._ours, theirs = pty.openpty()
        self.type(typed_ahead)
        self.process = site.spawn(*arguments, stdin=theirs, stderr=theirs)
        os.close(theirs)
        self._unread = b""

    def shows(self, text):
        """What came before the text."""
        while text.encode() not in self._unread:
            assert select.select([self._ours], [], [], PATIENCE)[0], self._unread
            self._unread += os.read(self._ours, 4096)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def type(self, text):
        os.write(self._ours, text.encode())

    def answers(self, text):
        shown = self.shows(" > ")
        self.type(text)
        return shown

    def ends(self):
        result = finished(self.process)
        os.close(self._ours)
        return result.returncode, result.stdout


@pytest.fixture
def served(site, route):
    if route == "daemon":
        site.serve()
    return site


def test_a_person_allows_once_and_for_the_session_and_denies_with_a_message(served):
    served.server.add(
        calls(write("a", "one\n"), call("bash", command="touch b")), bash("touch b"), bash("rm a")
    )
    terminal = Terminal(served, "run", "--session", "s", "Go.", typed_ahead="y\n")
    assert "| +one" in terminal.answers("yes but no\n")
    assert list(served.cwd.iterdir()) == []
    terminal.answers("y\n")
    assert "| touch b" in terminal.answers("s\n")
    assert "| rm a" in terminal.answers("n Keep it.\n")
    assert terminal.ends() == (1, "")
    assert sorted(path.name for path in served.cwd.iterdir()) == ["a", "b"]
    assert "rejected: Keep it." in served.agentd("show", "s").stdout


def test_a_person_approves_a_plan_and_answers_a_question(served):
    question = call("ask_user", question="Which name?", options=["a", "b"])
    served.server.add(
        "Make a file.", calls(question), {"expect": "answered: b", **calls(write("b"))}, "Done."
    )
    terminal = Terminal(served, "run", "--mode", "plan", "Go.")
    assert "| Make a file." in terminal.answers("a\n")
    assert "| 2. b" in terminal.answers("2\n")
    assert terminal.ends() == (0, "Done.\n")


@pytest.mark.parametrize(("how", "code"), [("signal", 130), ("end of input", 1), ("approved elsewhere", 0)])
def test_a_prompt_gives_way(served, how, code):
    served.server.add(calls(write("a")), "Done.")
    terminal = Terminal(served, "run", "Go.")
    terminal.answers("\x04" if how == "end of input" else "")
    if how == "signal":
        terminal.process.send_signal(signal.SIGINT)
    elif how == "approved elsewhere":
        [approval] = served.agentd("approvals", "--output", "json").result["approvals"]
        served.agentd("approve", approval["approval_id"])
    assert (terminal.ends()[0], (served.cwd / "a").exists()) == (code, code == 0)


def test_wait_asks_again_after_the_first_terminal_was_lost(served):
    served.server.add(calls(write("a"), write("b")), "Done.")
    first = Terminal(served, "run", "--turn-id", "t", "Go.")
    first.answers("y\n")
    first.answers("")
    first.process.kill()
    first.ends()
    second = Terminal(served, "wait", "t")
    assert "+++ b/b" in second.answers("y\n")
    assert second.ends() == (0, "Done.\n")


def test_a_daemon_blocks_the_call_once_the_terminal_has_stayed_away(site):
    site.configure(policy={"prompt_grace": 0.5})
    site.serve()
    site.server.add(calls(write("a")), "Could not.")
    terminal = Terminal(site, "run", "--turn-id", "t", "Go.")
    terminal.answers("")
    terminal.process.kill()
    terminal.ends()
    until(lambda: site.client.turn("t")["status"] == "blocked")


def test_a_signal_that_interrupts_no_wait_is_still_handled():
    """As one is that comes just before the wait. Here another thread takes it."""
    reader, writer = os.pipe()
    previous = signal.signal(signal.SIGUSR1, lambda *_: os.write(writer, b"."))
    main = threading.get_ident()

    def take_the_signal():
        until(lambda: sys._current_frames()[main].f_code is wait_readable.__code__)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)

    other = threading.Thread(target=take_the_signal)
    try:
        other.start()
        assert wait_readable(reader) == [reader]
    finally:
        other.join()
        signal.signal(signal.SIGUSR1, previous)
        os.close(reader)
        os.close(writer)
