import signal

from anyio import to_thread

from tests.console.visitor import Visitor, until_it_ends
from tests.support.scripts import bash
from tests.support.waiting import PATIENCE


async def test_the_command_starts_the_console_and_the_daemon_still_stops(site):
    without = site.agentd("console")
    assert (without.returncode, "the console needs a daemon" in without.stderr) == (2, True)

    daemon = site.serve(PYTHONPROFILEIMPORTTIME="1")
    site.server.add(bash(f"AGENTD_SOCKET={site.socket} {site.command[0]} console"), "Done.")
    site.client.run("Go.", site.cwd, session_id="s", mode="auto")
    assert "may only look" in site.server.requests[-1].tool_results[-1]
    assert "uvicorn" not in site.log.read_text()

    visitor = await Visitor(site.agentd("console").stdout.strip()).log_in()
    assert "uvicorn" in site.log.read_text()
    assert visitor.login_id in site.agentd("console", "--list").stdout
    unused = Visitor(site.agentd("console", "--output", "json").result["url"])
    assert site.agentd("console", "--revoke", "all").stdout == "revoked 1 login\n"
    assert (await visitor.status_of(), (await unused.redeem()).status_code) == (401, 401)

    visitor = await Visitor(site.client.call("console/login")["url"]).log_in()
    for number in (signal.SIGHUP, signal.SIGTERM):
        async with visitor.subscribed("s") as messages:
            daemon.send_signal(number)
            await until_it_ends(messages)
    assert await to_thread.run_sync(daemon.wait, PATIENCE) == 0
    assert '"level": "error"' not in site.log.read_text()
