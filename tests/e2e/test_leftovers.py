"""A command's processes and kill -9, through a real daemon with no sandbox."""

import json
import os
import signal

from tests.sandbox.support import processes_with, require, unique_sleep
from tests.support.scripts import bash
from tests.support.waiting import freeze, until


def start_command(site):
    require("setsid")
    sleep = unique_sleep()
    site.configure(sandbox={"kind": "off"})
    site.server.add(bash(f"(env -i setsid {sleep} &); {sleep}; :"), "Done.", "Done.")
    daemon = site.serve()
    site.agentd("run", "--mode", "auto", "--detach", "Go.")
    until(lambda: processes_with(sleep).count(sleep) == 2)
    return daemon, sleep


def test_a_detached_process_dies_with_the_daemon(site):
    daemon, sleep = start_command(site)
    daemon.kill()
    until(lambda: not processes_with(sleep))


def test_what_outlives_its_keeper_too_is_gone_before_the_next_daemon_listens(site):
    daemon, sleep = start_command(site)
    [record] = (site.home / "commands").iterdir()
    freeze(daemon)  # so that neither can clean up after the other
    os.kill(json.loads(record.read_text().splitlines()[1])["pid"], signal.SIGKILL)
    daemon.kill()
    daemon.wait()
    assert processes_with(sleep).count(sleep) == 2
    site.serve()
    assert processes_with(sleep) == []
    assert not record.exists()
