import grp
import json
import os
import socket
from contextlib import asynccontextmanager

import pytest
from pydantic import ValidationError

from agentd.console.door import open_console
from agentd.console.logins import MOST_PER_USER
from agentd.console.settings import ConsoleSettings
from agentd.service.console import Account
from agentd.settings import Settings
from ports.errors import UsageError
from states.table import EDGES, State
from tests.console.visitor import Visitor, until_it_ends
from tests.support.embedded import Clock
from tests.support.scripts import bash, config_for
from tests.support.site import request
from tests.support.waiting import eventually

OPERATOR = Account(os.geteuid(), ())
MEMBER, OTHER_MEMBER = Account(54321, (os.getgid(),)), Account(54322, (os.getgid(),))
SHARED = {"daemon": {"socket_group": grp.getgrgid(os.getgid()).gr_name}}


@asynccontextmanager
async def serving(rig, *replies, **options):
    async with rig.open(*replies, **options) as agent, open_console(agent.service, rig.home) as console:
        yield agent, console


async def invited(console, account=OPERATOR):
    return Visitor((await console.invite(account, f"user:{account.uid}")).url)


async def logged_in(console, account=OPERATOR):
    return await (await invited(console, account)).log_in()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def holding(origin):
    return socket.create_server(("127.0.0.1", int(origin.rpartition(":")[2])))


async def test_a_code_works_once_and_not_for_long_and_a_login_expires(rig):
    clock = Clock()
    async with serving(rig, clock=clock, config={"console": {"login_days": 1}}) as (_, console):
        visitor, late = await logged_in(console), await invited(console)
        assert (await visitor.redeem()).status_code == 401
        clock.ahead = 301
        assert (await late.redeem()).status_code == 401
        assert await visitor.status_of() == 200
        clock.ahead = 86401
        assert (await visitor.status_of(), await visitor.greet(), console.logins()) == (401, 401, [])


async def test_only_its_own_page_is_served_and_only_with_a_token(rig):
    async with serving(rig) as (_, console):
        visitor = await logged_in(console)
        assert await visitor.status_of(Origin=visitor.origin) == 200
        assert await visitor.status_of(Host="localhost:9000", Origin="http://localhost:9000") == 200  # ssh -L
        for origin in ("http://127.0.0.1:3000", "http://127.0.0.1", "null", "https://example.org"):
            assert await visitor.status_of(Origin=origin) == 403
        assert await visitor.status_of(Host="rebound.example", Origin="http://rebound.example") == 403
        for token in (
            b"",
            b"Bearer \xff",
            f"Bearer {visitor.login_id}.",
            f"Bearer {visitor.login_id}.{'0' * 64}",
        ):
            assert await visitor.status_of(Authorization=token) == 401

        page = await visitor.fetch("GET", "/")
        policy = page.headers["content-security-policy"]
        assert "unsafe" not in policy
        assert {"default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'"} <= set(
            policy.split("; ")
        )
        assert "set-cookie" not in (await (await invited(console)).redeem()).headers
        assert (
            await visitor.fetch("GET", "/", headers={"If-None-Match": page.headers["etag"]})
        ).status_code == 304
        assert (await visitor.fetch("GET", "/%2e%2e/app.py")).status_code == 404
        for body, status in (
            (b"{", 400),
            (b'{"code": 1}', 400),
            (b'{"code": "\xff"}', 400),
            (b" " * 2000, 413),
        ):
            assert (await visitor.fetch("POST", "/login", content=body)).status_code == status


async def test_an_exchange_is_a_connection_of_the_protocol(rig):
    async with serving(rig, "First.", {"text": "Second, in pieces."}) as (agent, console):
        visitor = await logged_in(console)
        await agent.run()
        body = "\n".join((json.dumps(request("daemon/machine")), "{", json.dumps(request("no/such", id=2))))
        response = await visitor.fetch("POST", "/rpc", content=body, headers=visitor.headers)
        machine, *refusals = map(json.loads, response.text.splitlines())
        assert machine["result"]["states"] == list(State)
        assert [edge["target"] for edge in machine["result"]["edges"]] == [edge.target for edge in EDGES]
        assert [refusal["error"]["data"]["kind"] for refusal in refusals] == ["parse_error", "unknown_method"]

        async with visitor.subscribed("s") as messages:
            turn = await visitor.call("turn/start", prompt="More.", cwd=str(rig.cwd), session_id="s")
            seqs, text = [], ""
            async for message in messages:
                item = message["params"]
                seqs += [item["seq"]] if "seq" in item else []
                text += item.get("text", "")
                if item.get("type") == "turn.ended" and item["data"]["turn_id"] == turn["turn_id"]:
                    break
        assert (seqs, text) == (list(range(1, len(seqs) + 1)), "Second, in pieces.")
        await eventually(lambda: not agent.service._feed._subscriptions)  # hanging up leaves nothing behind


async def test_a_login_has_its_users_rights_as_the_config_now_gives_them(rig):
    config = SHARED | {"clients": {"approving_users": [MEMBER.uid], "modes": ["plan", "standard"]}}
    async with serving(rig, bash("touch made"), "Done.", config=config) as (agent, console):
        approver, watcher = await logged_in(console, MEMBER), await logged_in(console, OTHER_MEMBER)
        await agent.run(mode="standard", approver="park")
        [approval] = (await watcher.call("approval/list"))["approvals"]
        decision = {"approval_id": approval["approval_id"], "decision": "deny"}
        choices = await watcher.call("daemon/choices")
        assert (choices["may_approve"], choices["modes"]) == (False, ["plan", "standard"])
        assert await watcher.call("approval/decide", **decision) == "forbidden"
        assert await approver.call("session/delete", session_id="s") == "forbidden"
        assert await approver.call("console/login") == "forbidden"
        assert (await approver.call("approval/decide", **decision))["by"] == "user:54321"

        assert [one["login_id"] for one in (await watcher.call("console/list"))["logins"]] == [
            watcher.login_id
        ]
        assert await watcher.call("console/revoke", login_id=approver.login_id) == "not_found"

        async with approver.subscribed("s") as messages:
            await agent.service.housekeeping.reload(Settings(**config_for(rig.server)))
            console.reloaded()
            await until_it_ends(messages)
        assert await approver.status_of() == 401


async def test_revoking_ends_streams_and_outlasts_a_restart(rig):
    async with serving(rig, "Done.") as (agent, console):
        await agent.run()
        kept, revoked = await logged_in(console), await logged_in(console)
        async with revoked.subscribed("s") as messages:
            await kept.call("console/revoke", login_id=revoked.login_id)
            await until_it_ends(messages)
        assert await revoked.status_of() == 401
    assert (rig.home / "console.json").stat().st_mode & 0o777 == 0o600
    async with serving(rig):
        assert await kept.status_of() == 401  # so a token that was sent between two daemons is worthless
        assert (await kept.greet(), await kept.status_of(), await revoked.greet()) == (200, 200, 401)


async def test_logins_end_if_their_port_was_taken_and_the_oldest_make_room(rig):
    async with serving(rig) as (_, console):
        earlier = await logged_in(console)
        for _ in range(MOST_PER_USER):
            await (await invited(console)).redeem()
        assert (len(console.logins()), await earlier.greet()) == (MOST_PER_USER, 401)
    with holding(earlier.origin):
        async with serving(rig) as (_, console):
            assert console.logins() == []
            assert (await logged_in(console)).origin != earlier.origin


async def test_a_proxys_url_is_printed_and_served_and_a_taken_address_is_an_error(rig):
    address, url = free_address(), "https://agents.example.org"
    rig.home.mkdir(mode=0o700)
    (rig.home / "console.json").write_text("damaged")
    with holding(address) as squatter:
        async with serving(rig, config={"console": {"listen": address, "url": f"{url}:443/"}}) as (
            _,
            console,
        ):
            with pytest.raises(UsageError, match=f"console.listen: cannot serve HTTP on {address}"):
                await invited(console)
            squatter.close()
            visitor = await Visitor(
                (await console.invite(OPERATOR, "user:ana")).url, f"http://{address}"
            ).log_in()
            assert visitor.origin == url
            assert await visitor.status_of(Origin=url) == 200
            assert await visitor.status_of(Origin=url, Host="agents.example.org") == 200
            assert (
                await visitor.status_of(Origin="http://agents.example.org", Host="agents.example.org") == 403
            )


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"listen": "localhost"}, "should end with a port"),
        ({"listen": "0.0.0.0:8090"}, "must name the https:// proxy"),
        ({"url": "https://a.example"}, "url needs listen"),
        ({"listen": "127.0.0.1:8090", "url": "http://a.example"}, "should start with https://"),
        ({"listen": "127.0.0.1:8090", "url": "https://a.example/agentd"}, "with no path"),
    ],
)
def test_a_table_that_could_not_work_is_refused(table, complaint):
    with pytest.raises(ValidationError, match=complaint):
        ConsoleSettings(**table)
