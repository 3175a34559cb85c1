import json
import os
import resource
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.waiting import PATIENCE, until

_PRELUDE = """
import logging, sys, structlog
from agentd.logs import configure_logs
configure_logs("info")
log = structlog.get_logger()
"""


def start(program, stderr, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen([sys.executable, "-c", _PRELUDE + program], env=env, text=True, **pipes)


@pytest.mark.parametrize("is_journal", [True, False])
def test_journald_gets_one_line_an_event_with_its_priority(is_journal):
    program = r"""
log.info("listening", socket="/a/b", count=2, reason="two\n<0>lines")
logging.getLogger("library").warning("careful\nnow")
log.error("failed", exc_info=ValueError("x" * 100_000 + "cause"))
"""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        stream = os.fstat((theirs if is_journal else ours).fileno())
        with start(program, theirs, {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}):
            theirs.close()
            info, warning, error = ours.makefile().read().splitlines()
    if is_journal:
        assert info == r'<6>listening socket=/a/b count=2 reason="two\n<0>lines"'
        assert warning == r"<4>careful\nnow"
        assert (error[:20], error[-6:], len(error) < 48_000) == ("<3>failed exception=", 'cause"', True)
    else:
        assert all("timestamp" in json.loads(line) for line in (info, warning, error))


def test_a_reader_that_stalls_loses_lines_and_is_told_how_many():
    program = """
for number in range(1000):
    log.info("line", number=number, padding="x" * 5000)
print("not stalled", flush=True)
while input():
    log.info("again")
"""
    with start(program, subprocess.PIPE) as process:
        assert process.stdout.readline() == "not stalled\n"
        events = [json.loads(process.stderr.readline()) for _ in range(150)]
        process.stdin.write("more\n")
        process.stdin.flush()
        while events[-1]["event"] != "again":
            events.append(json.loads(process.stderr.readline()))
        process.stdin.write("\n")
    *kept, loss, _ = events
    assert [event["number"] for event in kept] == list(range(len(kept)))
    assert loss["lost"] == 1000 - len(kept) > 0


def test_a_reader_that_never_reads_does_not_hold_up_the_exit():
    with start('for _ in range(100): log.info("x" * 5000)', subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0


def test_a_file_that_was_full_goes_on_with_whole_lines(tmp_path):
    program = f"""
from resource import RLIM_INFINITY as NONE, setrlimit
setrlimit({resource.RLIMIT_FSIZE}, (20, NONE))
log.info("torn"), log.info("lost")
setrlimit({resource.RLIMIT_FSIZE}, (NONE, NONE))
log.info("whole")
"""
    with (tmp_path / "log").open("w") as file, start(program, file) as process:
        assert process.wait(PATIENCE) == 0
    _, loss, whole = (tmp_path / "log").read_text().splitlines()
    assert (json.loads(loss)["lost"], json.loads(whole)["event"]) == (2, "whole")


@pytest.mark.parametrize("fault", ["full", "closed pipe", "no stderr"])
def test_a_daemon_works_without_its_log(site, fault):
    with open("/dev/full", "w") as full:
        options = {"full": {"stderr": full}, "no stderr": {"preexec_fn": lambda: os.close(2)}}
        daemon = site.spawn("serve", **options.get(fault, {}))
    if fault == "closed pipe":
        daemon.stderr.close()
    until(site.socket.exists)
    del site.env["TEST_KEY"]  # so only the daemon can do it
    site.server.add("Hello.")
    assert site.agentd("run", "Hi.").stdout == "Hello.\n"
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0
