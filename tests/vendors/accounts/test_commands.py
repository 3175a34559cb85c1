"""Through the real command."""

import time

from tests.support.scripts import MODELS, call, calls
from tests.vendors.accounts.conftest import SECRET, fails, used

SONNET, API = "claude-code/sonnet", MODELS["openai-chat"]


def agentd(site, host, *arguments, **env):
    run = site.agentd(*arguments, env={**host.env, **env})
    assert SECRET not in run.stdout + run.stderr
    return run


def checks(site, host, *flags, **env):
    run = agentd(site, host, "doctor", "--output", "json", *flags, **env)
    found = (one for one in run.result["checks"] if one["check"] in ("vendors", "model"))
    return run.returncode, "\n".join(f"{one['status']} {one['detail']}" for one in found)


def test_a_turn_moves_to_the_next_account_and_then_to_the_next_model(site, host):
    def turn():
        return agentd(site, host, "run", "--output", "json", "Go.").result["text"]

    host.login("a", used(0), fails("You've hit your limit · resets in 3 hours"))
    host.login("b", used(0))
    site.configure(model=SONNET, fallback_models=[API])
    assert turn() == "from b"
    host.login("b", used(100))
    site.server.add("from the API")
    assert turn() == "from the API"
    assert [one for one in host.calls if one.startswith("run")] == ["run a", "run b"]

    first = agentd(site, host, "quota", "--output", "json").result["accounts"][0]
    assert "a run found it spent, until" in first["held"]["sonnet"]
    assert agentd(site, host, "quota", "--reset", "--output", "json").result["accounts"][0]["held"] == {}


def test_a_rate_limit_frame_says_how_long_an_account_rests(site, host):
    until = int(time.time()) + 86400 + 1800
    frame = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": until}}
    host.login("a", used(0), fails("You've hit your limit", frame, api_error_status=429))
    site.configure(model=SONNET)
    assert agentd(site, host, "run", "Go.").returncode == 1
    assert abs(host.pool().marks.of("claude-code", "a", time.time())["sonnet"] - until) < 300


def test_an_agent_cannot_read_an_account(site, host):
    file = host.login("a")
    site.server.add(calls(call("read_file", path=str(file))), "Done.")
    run = agentd(site, host, "run", "--mode", "auto", "--output", "json", "Go.")
    assert (len(run.result["denials"]), SECRET in str(site.server.requests)) == (1, False)


def test_quota_shows_windows_and_says_what_is_unknown(site, host):
    host.login("a", used(95, week=40))
    host.login("b", usage='echo "$TOKEN"; echo "$TOKEN" >&2; exit 3')
    accounts = {
        "a": {"thresholds": {"5h": 0.1}},
        "c": {"api_key_env": "C_KEY"},
        "d": {"api_key_env": "D_KEY"},
    }
    site.configure(accounts={"claude-code": accounts})
    a, *rest = agentd(site, host, "quota", "--output", "json", C_KEY=SECRET).result["accounts"]
    [usage] = a["usage"]
    assert (usage["remaining"], usage["refresh_date"] > time.time()) == (0.05, True)
    assert usage["limits"][1] == {"name": "weekly", "remaining": 0.6}
    assert [one["usage"] for one in rest] == [[{"model": "*", "remaining": None}]] * 3
    lines = agentd(site, host, "quota", C_KEY=SECRET).stdout.splitlines()
    assert [line.split()[4] for line in lines] == ["LEFT", "5%", "60%", *["unknown"] * 3]
    for line, note in zip(
        lines[1:], ("10% is kept back", "", "code 3", "API key", "D_KEY is not set"), strict=True
    ):
        assert note in line
    wrong = agentd(site, host, "quota", "claude")
    assert (wrong.returncode, "did you mean 'claude-code'" in wrong.stderr) == (2, True)


def test_models_says_what_can_be_used_and_why_not(site, host):
    for program in ("codex", "opencode", "agy"):
        host.install(program)
    host.login("a", used(0).replace("Current week (all models): 0%", "Current week (Opus): 100%"))
    table = {API: {"context_window": 8000, "input_price": 1, "output_price": 2}}
    site.configure(fallback_models=[f"{SONNET}/high", "gemini-cli/pro"], models=table)
    found = {one["name"]: one for one in agentd(site, host, "models", "--output", "json").result["models"]}
    for name, expected in {
        API: (["default"], 8000, True, None),
        SONNET: (["fallback"], 1_048_576, False, None),
        "opencode/opencode/big-pickle": ([], 200_000, False, None),
    }.items():
        assert tuple(found[name][key] for key in ("roles", "context_window", "priced", "reason")) == expected
    assert found[SONNET]["variants"] == ["low", "medium", "high", "xhigh", "max"]
    assert ("codex/h" in found, found["opencode/mock/m1"]["usable"]) == (False, True)
    for name, reason in {
        "claude-code/opus": "weekly-opus limit is spent",
        "codex/gpt-x": "no login and no key",
        "gemini-cli/pro": "which is missing",
        "agy/default": 'tools = "native"',
        "anthropic/claude-sonnet-5-5": "ANTHROPIC_API_KEY is not set",
    }.items():
        assert (found[name]["usable"], reason in found[name]["reason"]) == (False, True)
    host.install("codex", "#!/bin/sh\nexit 2")
    text = agentd(site, host, "models")
    assert ("1,048,576" in text.stdout, "codex did not list its models" in text.stderr) == (True, True)
    assert (host.calls, site.server.requests) == (["usage a"] * 2, [])


def test_the_doctor_fails_only_for_a_cli_in_use(site, host):
    host.install("gemini", "#!/usr/bin/env no-such-node\n")
    host.install("codex", "#!/bin/sh\nexit 9")
    code, text = checks(site, host, "--offline")
    assert (code, "opencode" in text) == (0, False)
    for expected in ("warn claude-code: it has no login", "needs no-such-node", "exited with code 9"):
        assert expected in text
    site.configure(model=SONNET, vendors={"opencode": {}, "codex": {"plugin_dirs": ["/"]}})
    code, text = checks(site, host)
    for expected in (
        "fail claude-code: it has no login",
        "fail opencode: opencode needs the program",
        "fail codex: [vendors.codex]: codex takes no plugin",
        f"skipped {SONNET}: its CLI is not set up",
    ):
        assert (code, expected in text) == (1, True), text
    assert host.calls == []


def test_the_doctor_checks_accounts_and_asks_the_model_unless_offline(site, host):
    host.login("a", used(0)).chmod(0o644)
    host.login("b").unlink()
    site.configure(model=SONNET)
    code, text = checks(site, host, "--offline")
    assert (code, host.calls) == (0, [])
    for expected in (
        "ok claude-code: version 9.8.7",
        "account a from",
        "has mode 644",
        "warn claude-code: account b",
    ):
        assert expected in text
    assert f"ok {SONNET} replied" in checks(site, host)[1]
    assert (host.calls, host.home.exists()) == (["usage a", "run a"], False)
