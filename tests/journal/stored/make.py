"""Store a journal of the present format, as real processes leave it: `python -m tests.journal.stored.make`.

Run it once for each new format version, and never again for that one.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from agentd.testing import ScriptedServer
from tests.support.scripts import KEY, MODELS, bash, calls, write
from tests.support.site import Site
from tests.support.waiting import until, written

FOLDER = Path("/tmp/agentd-stored")
PRICES = {"input_price": 1.0, "output_price": 2.0}


def fill(site):
    client, server, cwd = site.client, site.server, site.cwd
    daemon = site.serve()
    server.add(calls(write("done.txt")), "Finished.")
    client.run("Finish.", cwd, session_id="finished", turn_id="finished", mode="auto")

    server.add({"text": "Long.", "hold": True}, "Short.")
    client.start("Explain.", cwd, session_id="steered", turn_id="steered")
    server.wait_for_requests(3)
    client.start("Shorter.", cwd, session_id="steered", turn_id="steer", delivery="steer")
    server.release()
    client.wait("steered")

    server.add(calls(write("approved.txt")))
    client.run("Write.", cwd, session_id="parked", turn_id="parked", approver="park")

    server.add(bash("echo ran >> effects; exec sleep 600"))
    client.start("Work.", cwd, session_id="suspended", turn_id="suspended", mode="auto")
    until(lambda: written(cwd / "effects"))
    client.start("Then this.", cwd, session_id="suspended", turn_id="queued")
    until(lambda: len([e for e in client.events("suspended")["events"] if e["type"] == "turn.accepted"]) == 2)

    # With the only slot taken, this one stays in its inbox.
    client.start("Later.", cwd, session_id="mail", turn_id="mail")
    daemon.kill()
    daemon.wait()


def main():
    FOLDER.mkdir()
    try:
        with ScriptedServer([], api_key=KEY) as server, closing(Site(server, FOLDER)) as site:
            site.command = [sys.executable, "-P", "-m", "agentd"]
            site.env |= {"PATH": "/usr/bin:/bin", "HOME": str(FOLDER / "user"), "PYTHONPATH": str(Path.cwd())}
            site.configure(limits={"max_concurrent_turns": 1}, models={MODELS["openai-chat"]: PRICES})
            fill(site)
        with closing(sqlite3.connect(site.home / "journal.db")) as db:
            [(application,)], [(version,)] = (
                db.execute("PRAGMA application_id"),
                db.execute("PRAGMA user_version"),
            )
            pragmas = [f"PRAGMA application_id = {application};", f"PRAGMA user_version = {version};"]
            with Path(__file__).with_name(f"v{version}.sql").open("x") as dump:
                dump.write("\n".join([*pragmas, *db.iterdump(), ""]))
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
