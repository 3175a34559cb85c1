"""What a guard's output means when it exits 0."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.hooks.outcome import MAX_CONTEXT, Run, outcome_of
from adapters.hooks.output import Output
from ports.bounds import HookSpec

PAYLOAD = json.dumps({"point": "pre_tool", "hook": "h", "arguments": {"context": "x" * 99_000}}) + "\n"
NOISE = "ok\n" * 30_000


def outcome(text, point="pre_tool", chunk=4096):
    output, data = Output(), text if isinstance(text, bytes) else text.encode()
    for start in range(0, len(data), chunk):
        output.feed(data[start : start + chunk])
    return outcome_of(HookSpec("h", point, "true"), Run(PAYLOAD.encode(), output, 0, None, 0))


def short(value):
    return repr(value)[:40]


@pytest.mark.parametrize(
    ("text", "veto", "context"),
    [
        ("", None, None),
        ("{}", None, None),
        (b"\xff\0", None, None),
        (NOISE, None, None),
        (PAYLOAD, None, None),
        ('{"level": "info"}\n{"level": "info", "context": {}}\n3 passed', None, None),
        ('warning: render({"context": page})', None, None),
        ('{"veto": null, "context": " "}', None, None),
        ('{"veto": "No."}', "No.", None),
        ('{"veto": ""}', "The hook 'h' objects, and gives no reason.", None),
        ('warning\n{\n  "context": "A",\n  "veto": "B"\n}\nwarning', "B", "A"),
        ('{"veto": "No."}\n{"veto": null}', "No.", None),
        ('{"context": "A"}\n{"context": "B"}', None, "A\nB"),
        ('{"context": "raw\nnewline \\ud800"}', None, "raw\nnewline \ufffd"),
        (NOISE + '{"veto": "No."}', "No.", None),
    ],
    ids=short,
)
def test_an_answer_is_found_among_other_output(text, veto, context):
    found = outcome(text)
    assert (found.veto, found.context, found.report.problem) == (veto, context, None)


@pytest.mark.parametrize(
    "text",
    [
        '{"veto": "cut',
        '{"veto": true}',
        "{veto: unquoted}",
        "note\n{'veto': 'from Python'}",
        'checking... {"veto": "No."}',
        'note\n{"why": "x", "veto": "No."}',
        '{"context": "a", "allow": true}',
        '{"decision": "block"}',
        '{"vetoe": "No."}',
        '{"context": ' + "[" * 50_000,
        json.dumps({"context": "x" * 50_000})[:-1] + ', "veto": "' + "x" * 99_000 + '"}',
        NOISE + '{"veto": "No."}\n' + NOISE,
        '{"veto": null}\n' + NOISE + '{"veto": "No."}\n' + NOISE,
    ],
    ids=short,
)
def test_what_might_be_a_veto_is_one(text):
    assert "unreadable" in outcome(text, chunk=5).veto


@given(before=st.binary(), reason=st.text(), after=st.binary(), chunk=st.integers(1, 20))
def test_no_other_output_hides_a_veto(before, reason, after, chunk):
    assert outcome(before + json.dumps({"veto": reason}).encode() + after, chunk=chunk).veto


def test_context_is_bounded():
    assert len(outcome(json.dumps({"context": "x" * 50_000}), "post_tool").context) == MAX_CONTEXT
