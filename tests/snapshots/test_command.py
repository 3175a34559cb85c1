"""`agentd rewind`, through a daemon."""

import json
import os
import pty

from tests.snapshots.support import DONE, on, put
from tests.support.scripts import bash
from tests.support.site import finished


def answering(site, answer, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal:
        process = site.spawn("rewind", *arguments, stdin=theirs, stderr=theirs)
        os.close(theirs)
        seen = b""
        while b"[y/N]" not in seen:
            seen += terminal.read(4096)
        terminal.write(answer)
        return seen, finished(process)


def test_it_shows_asks_rewinds_and_undoes(site):
    put(site.cwd, {"a.txt": "old\n"})
    site.configure(**on())
    site.server.add(bash(r"printf 'new\033[2J\n' > a.txt"), DONE)
    site.serve()
    assert site.agentd("run", "--session", "s", "--mode", "auto", "Go.").returncode == 0

    assert "-new\\x1b[2J\n+old\n" in site.agentd("rewind", "s", "--dry-run").stdout
    unasked = site.agentd("rewind", "s")
    assert (unasked.returncode, "--yes" in unasked.stderr) == (2, True)
    seen, declined = answering(site, b"\n", "s")
    assert (declined.returncode, b"restore a.txt" in seen, b"\x1b" in seen) == (1, True, False)
    assert (site.cwd / "a.txt").read_text().startswith("new")

    _, accepted = answering(site, b"y\n", "s")
    assert "agentd run --session" in accepted.stdout
    assert (site.cwd / "a.txt").read_text() == "old\n"
    undone = json.loads(site.agentd("rewind", "--undo", "--yes", "--output", "json").stdout)
    assert (undone["changed"], undone["fork"]) == (1, None)
    assert (site.cwd / "a.txt").read_text().startswith("new")
    listing = json.loads(site.agentd("rewind", "--list", "--output", "json").stdout)
    assert [one["session_id"] for one in listing["snapshots"]] == [None, None, "s"]
