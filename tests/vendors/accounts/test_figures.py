import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.vendors.accounts.catalogue import context_window
from adapters.vendors.accounts.limits import quota_for, threshold_of
from adapters.vendors.accounts.resets import reset_in
from adapters.vendors.accounts.usage import QUESTIONS
from adapters.vendors.registry import cli_named
from ports.accounts import Limit


def at(text):
    return round(datetime.fromisoformat(text).timestamp())


NOW = at("2026-12-25T20:00Z")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You've hit your limit · resets 11pm (UTC)", at("2026-12-25T23:00Z")),
        ("resets 12:30am (Europe/Madrid)", at("2026-12-25T23:30Z")),
        ("resets 8pm (UTC)", NOW),
        ("resets Jan 2 at 1am (America/Los_Angeles)", at("2027-01-02T09:00Z")),
        ("Upgrade, or try again at Dec 27th, 2026 9:01 PM.", at("2026-12-27T21:01")),
        ("Try again in 2 days 3 hours and 5 minutes.", NOW + 183900),
        ("Your quota will reset after 21h3m5s.", NOW + 75785),
        ("usage limit reached|1798236000", 1798236000),
        ("Try again later. It resets at 2026-12-26T01:00:00+01:00", at("2026-12-26T00:00Z")),
        ("resets 3pm (Nowhere/Land)", None),
        ("resets 3pm (../../etc/passwd)", None),
        ("resets Feb 30, 3pm", None),
        ("retry in 250ms", None),
        ("try again in 400 days", None),
        ("Your credit balance is too low", None),
    ],
)
def test_a_reset_is_read_only_where_it_is_clear(text, expected):
    assert reset_in(text, NOW) == expected


def test_claudes_windows_apply_to_all_models_or_to_one():
    text = (
        "You are on a subscription\n\nCurrent session: 30% used · resets 11pm (UTC)\r\n"
        "Current week (all models): 62.5% used · resets Dec 28, 5:10pm (UTC)\n"
        "Current week (Opus only): 104% used"
    )
    for output in (text, json.dumps({"result": text}, indent=2), "warning\n" + json.dumps({"result": text})):
        usage = QUESTIONS["claude-code"].read(output, NOW)
        sonnet, opus = quota_for("sonnet", usage), quota_for("claude-Opus-5-5", usage)
        assert (sonnet.remaining, sonnet.refresh_date) == (0.375, at("2026-12-28T17:10Z"))
        assert sonnet.limits[0] == Limit("5h", 0.7, at("2026-12-25T23:00Z"))
        assert (opus.remaining, opus.limits[-1].name) == (0, "weekly-opus")
    assert QUESTIONS["claude-code"].read('{"result": "Total cost: $0.0000"}', NOW) == []


def test_agys_groups_are_matched_to_models_and_odd_buckets_give_no_figure():
    def group(name, *fractions):
        buckets = [
            {"window": "5h", "remaining_fraction": left, "reset_time": "1970-01-01T00:00Z"}
            for left in fractions
        ]
        return {"name": name, "buckets": buckets}

    groups = [
        group("Gemini Models", 1),
        group("Claude and GPT models", 0.5),
        group("Gemini 4 Argon", 0),
        None,
    ]
    groups.append(group("Llama", None, "0.5", 7, -1, True))
    usage = QUESTIONS["agy"].read(json.dumps({"command": {"data": {"groups": groups}}}), NOW)
    names = ("gemini-3-pro", "gpt-oss", "claude-sonnet", "gemini-4-argon-high")
    assert [quota_for(name, usage).remaining for name in names] == [1, 0.5, 0.5, 0]
    assert (quota_for("llama", usage), usage[0].refresh_date) == (None, None)


@given(st.text('0123456789 :,.|-()TZdhmsapDec%{}"\n') | st.text())
def test_no_output_makes_a_reader_raise_or_invent_a_fraction(noise):
    for question in QUESTIONS.values():
        usage = question.read(f"Current session: 5% used · resets {noise}", NOW) + question.read(noise, NOW)
        assert all(0 <= quota.remaining <= 1 for quota in usage)


def test_a_threshold_is_found_by_name_then_glob_then_star():
    thresholds = {"*": 0.1, "week*": 0.2, "weekly": 0.3}
    assert [threshold_of(name, thresholds) for name in ("weekly", "weekly-opus", "5h")] == [0.3, 0.2, 0.1]
    assert threshold_of("5h", {}) == 0


@pytest.mark.parametrize(
    ("cli", "name", "window"),
    [
        ("claude-code", "sonnet", 1_048_576),
        ("claude-code", "Claude-Opus-5-5", 256_000),
        ("agy", "claude-sonnet-4-6-high", 256_000),
        ("opencode", "opencode/big-pickle", 200_000),
        ("codex", "gpt-x", 272_000),
    ],
)
def test_context_windows(cli, name, window):
    assert context_window(cli_named(cli), name) == window
