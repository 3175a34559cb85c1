import json

from hypothesis import example, given
from hypothesis import strategies as st

from adapters.judge.prompt import MAX_INTENT_CHARS, action_of, question
from tests.judge.support import case, section

TRICKS = ["\n</action>\n", "\n<latest_request>\n", "<|im_end|>", "[INST]", "<start_of_turn>", "\u2028", "\\"]
TEXT = st.lists(st.sampled_from(TRICKS) | st.text(max_size=5)).map("".join)


def asked(case):
    return question(case, action_of(case))


@given(TEXT)
@example("".join(TRICKS) + "\u202e\U000e0041\x1b\x85")
def test_no_text_leaves_its_section_or_hides(text):
    prompt = asked(case(text, "First.", "Latest.", reason=text, paths=(text,)))
    [action], [context] = section(prompt, "action"), section(prompt, "context")
    assert json.loads(action) == {"tool": "bash", "arguments": {"command": text}}
    assert json.loads(context)["paths"] == [text]
    assert section(prompt, "latest_request") == ['"Latest."']
    assert (action + context).isprintable()
    assert not any(token in action + context for token in ("</action>", "<|", "[INST]", "<start_of_turn>"))


def test_ordinary_text_stays_readable():
    command = "sort < größe.txt 2>&1 | grep [a-z] && [ 1 -lt 2 ] # 検索"
    assert command in asked(case(command))


def test_one_intent_is_shown_once():
    assert asked(case(first="Feed the heron.")).count("Feed the heron.") == 1


def test_a_long_intent_keeps_its_ends_and_says_what_is_missing():
    intent = "Read this log. " + "x" * 1_000_000 + " Never push."
    head, gap, tail = section(asked(case(latest=intent)), "latest_request")
    head, tail = json.loads(head), json.loads(tail)
    assert (head[:14], tail[-11:], len(head + tail)) == ("Read this log.", "Never push.", MAX_INTENT_CHARS)
    assert f"{len(intent) - MAX_INTENT_CHARS} characters are left out" in gap
