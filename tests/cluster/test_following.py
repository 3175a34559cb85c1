"""What a session has beside its text follows it to hosts that share no home."""

import base64
import re

import pytest

from tests.media.samples import plain
from tests.scratchpad.support import handle_in
from tests.support.scripts import MODELS, bash, call, calls
from tests.support.waiting import until

pytestmark = pytest.mark.cluster


def images(request):
    return re.findall(rb'"data": ?"([A-Za-z0-9+/=]{40,})"', request.raw)


def test_entries_images_and_output_so_far_outlive_their_host(cluster):
    cluster.configure(model=MODELS["anthropic"], cluster={"heartbeat_timeout": 2})
    server, a, b = cluster.server, cluster.door("a"), cluster.door("b")
    [x] = cluster.workers("x")
    (cluster.cwd / "blue.png").write_bytes(plain("blue"))
    (cluster.cwd / "red.png").write_bytes(plain("red"))
    server.add(
        calls(call("read_file", path="blue.png"), call("bash", command="seq 400000")),
        bash(r"printf 'migrated 3\0 of 9\n'; exec sleep 600"),
    )
    ran = a.agentd(*"run Look. --session s --turn-id t --mode auto --attach red.png --detach".split())
    assert ran.returncode == 0, ran.stderr
    until(lambda: [row for row in cluster.sql("SELECT data FROM tails") if b"migrated" in row[0]])
    entry, seen = handle_in(server.requests[-1].tool_results[-1]), images(server.requests[-1])
    assert len(set(seen)) == 2
    assert base64.b64decode(seen[0]).startswith(b"\x89PNG")
    for name in ("red.png", "blue.png"):
        (cluster.cwd / name).unlink()

    reading = call("get_scratchpad", id=entry, skip_lines=299_999, num_lines=1)
    server.add(calls(reading, call("search_scratchpad", id=entry, query="399999")), "Done.")
    x.kill()
    a.daemon.kill()
    [y] = cluster.workers("y")
    assert b.client.wait("t")["text"] == "Done."
    interrupted, line, found = server.requests[-1].tool_results[-3:]
    assert re.search("outcome unknown.*\nOutput so far:\nmigrated 3\0 of 9", interrupted)
    assert (line.strip(), '"line":399999' in found) == ("300000", True)
    assert cluster.sql("SELECT * FROM tails") == []

    def pad(verb, *arguments):
        return b.agentd("agent", "scratchpad", verb, "s", *arguments, "--session")

    assert pad("read", entry).stdout == "".join(f"{n}\n" for n in range(1, 400_001))
    note = pad("create", "from a door", "--standalone").stdout.strip()
    assert pad("delete", entry).returncode == 0
    server.add(calls(call("get_scratchpad", id=note), reading), "Again.")
    assert b.client.run("And now?", cluster.cwd, session_id="s", turn_id="u")["text"] == "Again."
    assert cluster.worker_of("u") is y
    assert images(server.requests[-1]) == seen
    created, deleted = server.requests[-1].tool_results[-2:]
    assert (created, "has no entry" in deleted) == ("from a door", True)

    b.client.call("session/delete", session_id="s")
    assert cluster.sql("SELECT key FROM blobs UNION SELECT blob FROM blob_chunks") == []
    assert [*cluster.folder.glob("*/state/scratchpads/*"), *cluster.folder.glob("*/state/output/*")] == []
