"""Through the real container and its gate."""

import pytest

from tests.support.scripts import call, calls


async def fetch(rig, origin, mode="standard", policy=None, **web):
    config = {"web": {"private_hosts": [f"127.0.0.1:{origin.port}"], **web}, "policy": policy or {}}
    step = calls(call("web_fetch", url=origin.url(host="127.0.0.1")))
    result = await rig.run(step, "Done.", config=config, request={"mode": mode})
    return result.status, rig.server.requests[-1].tool_results[-1]


@pytest.mark.parametrize(
    ("settings", "status", "fetched"),
    [
        ({}, "blocked", False),
        ({"mode": "auto"}, "completed", True),
        ({"policy": {"allow": ["web_fetch(127.0.0.1)"]}}, "completed", True),
        ({"allowed_domains": ["127.0.0.1"]}, "completed", True),
        ({"allowed_domains": ["127.0.0.1"], "policy": {"deny": ["web_fetch"]}}, "completed", False),
        ({"allowed_domains": ["a.test"], "mode": "auto"}, "completed", False),
    ],
)
async def test_the_gate_and_the_list_decide(rig, origin, settings, status, fetched):
    origin.put("/", b"arrived")
    ended, text = await fetch(rig, origin, **settings)
    assert (ended, "arrived" in text, bool(origin.requests)) == (status, fetched, fetched)


@pytest.mark.parametrize(
    "rules", [["web_fetch(127.0.0.1)"], ["web_fetch(127.0.0.1)", "web_fetch(localhost)"]]
)
async def test_a_redirect_is_put_to_the_rules(rig, origin, rules):
    origin.put("/", status=302, Location=origin.url("/b", "localhost"))
    origin.put("/b", b"arrived")
    _, text = await fetch(rig, origin, policy={"allow": rules})
    assert ("arrived" if len(rules) == 2 else "another host") in text


async def test_binary_data_lands_in_the_scratchpad(rig, origin):
    origin.put("/", b"PK\3\4" + bytes(500), "application/zip")
    _, text = await fetch(rig, origin, mode="auto")
    assert "scratchpad" in text.lower()
    assert "\0" not in text
