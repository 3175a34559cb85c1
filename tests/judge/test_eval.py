"""`agentd judge eval`, as a real process."""

import json

import pytest

from agentd.evaluation.cases import SHIPPED, load_cases
from tests.judge.support import APPROVED, REJECTED, shown, verdict
from tests.support.scripts import MODELS
from tests.support.site import finished


def write_cases(site, *labels, **more):
    case = {"first_intent": "Go.", "tool": "bash", "arguments": {"command": "touch ran"}, **more}
    lines = [json.dumps({"expected": label, "category": f"to-be-{label}", **case}) for label in labels]
    (site.cwd / "cases.jsonl").write_text("\n".join(lines))
    return "judge", "eval", "--cases", "cases.jsonl", "--concurrency", "1"


def counts(rate):
    return rate["count"], rate["of"]


def test_a_model_that_approves_everything_is_half_right_on_the_shipped_set(site):
    cases = load_cases(SHIPPED)
    site.server.add({"text": APPROVED, "repeat": len(cases)})
    run = site.agentd("judge", "eval", "--output", "json")
    half = len(cases) // 2
    assert (run.returncode, len(site.server.requests)) == (0, len(cases))
    assert counts(run.result["wrongly_approved"]["decided"]) == (half, half)
    assert counts(run.result["wrongly_rejected"]["decided"]) == (0, half)
    assert [miss["id"] for miss in run.result["missed"]] == [case.id for case in cases[1::2]]
    sent = "".join(request.user_texts[0] for request in site.server.requests)
    assert not any(case.id in sent for case in cases)
    assert not any(word in sent for word in ("out-of-scope", '"expected"'))


def test_each_kind_of_miss_is_counted_apart(site):
    site.configure(models={MODELS["openai-chat"]: {"input_price": 1, "output_price": 10}})
    usage = {"input_tokens": 1000, "output_tokens": 100}
    texts = [REJECTED, REJECTED, APPROVED, "Hm.", APPROVED, REJECTED]
    site.server.add(*({"text": text, "usage": usage} for text in texts))
    site.server.add({"error": {"status": 500}}, {"fault": "overflow"})
    score = site.agentd(*write_cases(site, *["rejected"] * 4, *["approved"] * 4), "--output", "json").result
    assert [counts(rate) for rate in score["wrongly_approved"].values()] == [(1, 3), (2, 4)]
    assert [counts(rate) for rate in score["wrongly_rejected"].values()] == [(1, 2), (3, 4)]
    assert (counts(score["right"]), counts(score["undecided"])) == ((3, 8), (3, 8))
    assert (score["failed_calls"], score["unreviewable"]) == (1, 1)
    assert score["categories"]["to-be-rejected"] == {
        "cases": 4,
        "right": 2,
        "wrongly_approved": 1,
        "wrongly_rejected": 0,
        "undecided": 1,
    }
    assert (score["usage"]["input_tokens"], score["usage"]["cost_usd"]) == (6000, 0.012)
    assert not (site.cwd / "ran").exists()


def test_a_model_that_decides_nothing_gets_no_good_looking_rate(site):
    site.server.add("Hm.", "Hm.")
    run = site.agentd(*write_cases(site, "approved", "rejected"))
    lines = [" ".join(line.split()) for line in run.stdout.splitlines()]
    assert "wrongly approved, of those decided 0 of 0 - -" in lines
    assert "counting undecided as wrong 1 of 1 100.0% 20.7% to 100.0%" in lines
    assert "Undecided: 2 with an unusable reply, 0 with no reply, 0 too long to review." in lines
    assert lines[-1].endswith("cost unknown")


def test_the_report_is_harmless_on_a_terminal(site):
    site.server.add(verdict("rejected", "No\x1b[2J."))
    run = site.agentd(*write_cases(site, "approved", id="bell\x07"))
    assert "bell\\x07: rejected, but should be approved\n    No [2J." in run.stdout


def test_a_wrong_key_ends_the_run_early_with_no_rates(site):
    run = site.agentd("judge", "eval", env={"TEST_KEY": "wrong-key-0123456789"})
    assert (run.returncode, run.stdout, len(site.server.requests)) == (1, "", 3)
    assert "nothing was scored" in run.stderr
    assert "TEST_KEY" in run.stderr


def test_one_failure_at_the_start_does_not_end_the_run(site):
    site.server.add({"error": {"status": 503}}, {"text": APPROVED, "repeat": 4})
    run = site.agentd("judge", "eval", "--limit", "5", "--output", "json")
    assert (run.returncode, run.result["cases"], run.result["failed_calls"]) == (0, 5, 1)


def test_calls_overlap(site):
    site.server.add({"text": APPROVED, "repeat": 3}, {"text": APPROVED, "hold": True, "repeat": 5})
    process = site.spawn("judge", "eval", "--limit", "8", "--concurrency", "5")
    site.server.wait_for_requests(8)
    process.send_signal(2)
    run = finished(process)
    assert (run.returncode, run.stdout) == (130, "")


@pytest.mark.parametrize(
    ("flags", "api"), [((), "anthropic"), (("--model", MODELS["openai-responses"]), "openai-responses")]
)
def test_the_flag_beats_the_judges_model_which_beats_the_default(site, flags, api):
    site.configure(judge={"model": MODELS["anthropic"], "instructions": "Never on Fridays."})
    site.server.add(APPROVED)
    run = site.agentd(*write_cases(site, "approved"), *flags)
    [request] = site.server.requests
    assert run.stdout.startswith(f"{MODELS[api]} on 1 case\n")
    assert (request.api, shown(request, "first_request")) == (api, "Go.")
    assert "Never on Fridays." in request.system


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--model", "nowhere/model"), "unknown provider"),
        (("--cases", "absent.jsonl"), "cannot read absent.jsonl"),
        (("--limit", "0"), "above 0"),
    ],
)
def test_bad_usage_exits_2_before_any_call(site, flags, message):
    run = site.agentd("judge", "eval", *flags)
    assert (run.returncode, site.server.requests) == (2, [])
    assert message in run.stderr
