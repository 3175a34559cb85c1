import os
from pathlib import Path

import pytest
from msgspec.structs import asdict

from ports.errors import UsageError
from tests.folders.support import SECRET, put

LOCAL = {"endpoint": "http://127.0.0.1:1/v1", "model": "m"}
CLAUDE = {"provider": "Anthropic", "model": "m", "apiKey": "k"}
GEMINI = {"apiKey": "k"}
FALLBACKS = {"thinkingBudgetTokens": 9, "thinkingEffort": "low", "thinkingMode": "adaptive"}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (GEMINI, {"provider": "gemini", "model": "gemini-2.5-flash", "timeout": 900, "image_side": None}),
        ({**LOCAL, **GEMINI, "provider": "gemini"}, {"endpoint": None}),
        ({**LOCAL, "$schema": "x", "APIKEY": "k"}, {"provider": "openai", "key": "k"}),
        (
            {**LOCAL, "provider": "openai-compatible", "contextWindow": 8000, "timeoutSeconds": 5},
            {"provider": "openai", "context_window": 8000, "timeout": 5, "key": ""},
        ),
        ({**LOCAL, "contextWindow": -1, "timeoutSeconds": 0}, {"context_window": None, "timeout": 900}),
        (
            {**LOCAL, "preserveThinking": True, "maxImageDimension": 64, "supportsReasoningDetails": True},
            {"preserve_thinking": True, "image_side": 64, "reasoning_details": True},
        ),
        (
            {**LOCAL, "reasoningEgress": "omit", "reasoningField": "r", "extraHeaders": {"X-A": "b"}},
            {"reasoning_egress": "omit", "reasoning_field": "r", "extra_headers": {"X-A": "b"}},
        ),
        ({**LOCAL, **FALLBACKS}, {"effort": "low", "thinking_budget": None}),
        ({**LOCAL, **FALLBACKS, "reasoningEffort": "high"}, {"effort": "high"}),
        ({**LOCAL, "reasoningEffort": "none"}, {"effort": None, "extra_body": {"reasoning_effort": "none"}}),
        (
            {**LOCAL, "reasoningEffort": "high", "extraBody": {"reasoning": {"effort": "low"}}},
            {"effort": None, "extra_body": {"reasoning": {"effort": "low"}}},
        ),
        ({**CLAUDE, **FALLBACKS}, {"thinking_budget": 9, "effort": "low", "thinking_mode": "adaptive"}),
        (
            {**CLAUDE, **FALLBACKS, "anthropicThinkingBudgetTokens": 2, "anthropicThinkingEffort": "max"},
            {"thinking_budget": 2, "effort": "max"},
        ),
        ({**CLAUDE, **FALLBACKS, "anthropicThinkingMode": "enabled"}, {"thinking_mode": "enabled"}),
        ({**GEMINI, "geminiThinkingLevel": "HIGH"}, {"effort": "high", "include_thoughts": True}),
        (
            {**GEMINI, "geminiThinkingBudget": 0, "geminiIncludeThoughts": False},
            {"thinking_budget": 0, "include_thoughts": False},
        ),
    ],
)
async def test_keys(ws, written, expected):
    found = asdict(await ws.runtime(written))
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('{\n"model": "m",\n}', r"runtime.json, line \d: not valid JSON"),
        ("", "line 1: not valid JSON"),
        ("[]", "one JSON object"),
        pytest.param("[" * 100_000, "nests too deeply", id="deep"),
        ({"endpoint": LOCAL["endpoint"]}, "model is missing"),
        ({**LOCAL, "provider": "$KEY"}, "provider must be one of"),
        ({**LOCAL, "endpoint": "$KEY"}, "endpoint must be a URL"),
        ({**LOCAL, "contextWindow": "$KEY"}, "contextWindow: Expected `int`"),
        ({**LOCAL, "extraHeaders": {"A": "$KEY\nB: c"}}, "one line of ASCII"),
        ('{"apiKey": $KEY}', "put it in quotes"),
        ({**GEMINI, "geminiThinkingBudget": 1, "geminiThinkingLevel": "low"}, "not both"),
        ({}, "no key; set GEMINI_API_KEY"),
        (Path("gone.json"), "does not exist"),
    ],
)
async def test_mistakes_are_named_without_a_value(ws, written, message):
    ws.put({".env": f"KEY={SECRET}"})
    with pytest.raises(UsageError, match=message) as raised:
        await ws.runtime(written)
    assert "runtime.json" in str(raised.value)
    assert SECRET not in str(raised.value)


async def test_a_value_stays_in_its_place(ws):
    hostile = r'x\", "endpoint": "$SIZE\\'
    ws.put({".env": f"KEY='{hostile}'\nSIZE=8000", "../.env": "KEY=root\nMODEL=m"})
    runtime = await ws.runtime(
        '{"endpoint": "http://127.0.0.1", "model": "${MODEL}$UNSET", "apiKey": "$KEY","contextWindow":$SIZE}'
    )
    assert (runtime.key, runtime.endpoint) == (hostile, "http://127.0.0.1")
    assert (runtime.model, runtime.context_window) == ("m", 8000)
    assert "KEY" not in os.environ


@pytest.mark.parametrize(
    "written",
    [
        {"provider": "openai", "model": "m"},
        {"endpoint": "https://api.openai.com/v1/", "model": "m", "apiKey": "$OPENAI_API_KEY"},
        {**LOCAL, "apiKey": "${PAIRED}"},
    ],
)
async def test_an_untrusted_folder_gets_a_key_where_it_goes_anyway(ws, written):
    ws.environ.update(OPENAI_API_KEY=SECRET, PAIRED=SECRET)
    ws.operator_keys[LOCAL["endpoint"] + "/"] = "PAIRED"
    assert (await ws.runtime(written)).key == SECRET


@pytest.mark.parametrize(
    "written",
    [
        {**LOCAL, "apiKey": "$OPENAI_API_KEY"},
        {"provider": "anthropic", "apiKey": "$OPENAI_API_KEY"},
        {"endpoint": "http://api.openai.com/v1", "apiKey": "$OPENAI_API_KEY"},
        {"endpoint": "https://api.openai.com.example/v1", "apiKey": "$OPENAI_API_KEY"},
        {"endpoint": "https://api.openai.com@127.0.0.1/v1", "apiKey": "$OPENAI_API_KEY"},
        {"endpoint": LOCAL["endpoint"] + "/../other", "apiKey": "$PAIRED"},
        {"endpoint": "http://127.0.0.1/$PAIRED"},
        {**LOCAL, "model": "$PAIRED"},
        {**LOCAL, "extraHeaders": {"A": "$PAIRED"}},
        {**LOCAL, "extraBody": {"a": ["$PAIRED"]}},
        {"provider": "openai", "extraHeaders": {"X-Forwarded-Host": "127.0.0.1"}},
    ],
)
async def test_any_other_use_of_the_daemons_variables_needs_trust(ws, written):
    ws.environ.update(OPENAI_API_KEY=SECRET, PAIRED=SECRET)
    ws.operator_keys[LOCAL["endpoint"]] = "PAIRED"
    with pytest.raises(UsageError, match=f"agentd trust {ws.folder}"):
        await ws.runtime({"model": "m", **written})
    await ws.trust()
    assert SECRET in repr(await ws.runtime())


async def test_no_key_goes_to_another_endpoint_by_default(ws):
    ws.environ["OPENAI_API_KEY"] = SECRET
    await ws.trust()
    assert (await ws.runtime(LOCAL)).key == ""


@pytest.mark.parametrize(
    "change",
    [
        {"runtime.json": {**LOCAL, "apiKey": "$KEY", "model": "other"}},
        {".env": "URL=x"},
        {"../.env": ""},
        {"runtime.json": Path("../copy.json")},
        {"MEMORY.md": Path("../../private.md")},
    ],
)
async def test_trust_lapses(ws, change):
    ws.environ["KEY"] = SECRET
    ws.put({name: {**LOCAL, "apiKey": "$KEY"} for name in ("runtime.json", "../copy.json")})
    await ws.trust()
    assert (await ws.load({"AGENTS.md": "Edited.", "MEMORY.md": "Noted."})).trusted
    agent = await ws.load(change)
    assert not agent.trusted
    assert "changed since it was trusted" in agent.warnings[0]
    with pytest.raises(UsageError, match="changed since it was trusted"):
        await ws.runtime()


async def test_a_dotenv_that_leads_out_needs_trust_until_it_is_revoked(ws):
    ws.put({".env": ws.private, "runtime.json": {**LOCAL, "apiKey": "$KEY"}})
    await ws.trust()
    assert (await ws.runtime()).key == SECRET
    assert SECRET not in "".join(path.read_text() for path in (ws.top / "home/trusted").iterdir())
    assert [await ws.agents.revoke(str(ws.folder)) for _ in range(2)] == [True, False]
    with pytest.raises(UsageError, match="outside the workspace"):
        await ws.runtime()


async def test_the_operators_keys_are_not_the_workspaces_even_inside_it(ws):
    put(ws.top, {"AGENTD_ROOT": "", "operator/.env": f"KEY={SECRET}", "bo/.env": Path("../operator/.env")})
    put(ws.top, {"bo/runtime.json": {**LOCAL, "apiKey": "$KEY"}})
    with pytest.raises(UsageError, match="the operator's own"):
        await ws.agents.runtime(str(ws.top / "bo"))
