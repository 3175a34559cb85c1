"""The benchmark refuses a contender that skips work. Nothing here is timed."""

import http.client
import json
from contextlib import closing

import pytest

from bench.compare.model import scripted_model
from bench.compare.plans import NOTES, WORD, Incomplete, Plan, Tally, check
from bench.compare.report import Figure, Line
from bench.compare.rows.prefix import extends

PATHS = ("/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1beta/models/m:streamGenerateContent")


@pytest.fixture(scope="module")
def model():
    with scripted_model() as model:
        yield model


def ask(model, plan, results, path=PATHS[0]):
    body = {
        "model": "m",
        "input": [{"content": text} for text in (plan.prompt(), *[NOTES.decode()] * results)],
    }
    with closing(http.client.HTTPConnection("127.0.0.1", model.port, timeout=30)) as connection:
        connection.request("POST", path, json.dumps(body))
        return connection.getresponse().read().decode()


@pytest.mark.parametrize("path", PATHS)
def test_a_whole_turn_passes(model, path):
    plan = model.expect(Plan(steps=2, deltas=11, pause=0.001))
    replies = [ask(model, plan, results, path) for results in range(2)]
    assert [(reply.count(f'"{WORD}"'), "read_file" in reply) for reply in replies] == [
        (11, True),
        (11, False),
    ]
    assert model.checked(plan, plan.characters).most_streams == 1


@pytest.mark.parametrize(
    ("results", "lost", "problem"),
    [((0,), 0, "saw 1 requests"), ((0, 0), 0, "had 0 tool results"), ((0, 1), 1, "came as deltas")],
)
def test_a_skipped_step_result_or_delta_fails(model, results, lost, problem):
    plan = model.expect(Plan(steps=2))
    for count in results:
        ask(model, plan, count)
    with pytest.raises(Incomplete, match=problem):
        model.checked(plan, plan.characters - lost)


def test_turns_that_ran_one_after_another_are_not_a_crowd():
    with pytest.raises(Incomplete, match="at most 1 of 2"):
        check(Plan(steps=1, turns=2, together=True), Tally(requests=2, finished=2, most_streams=1))


def test_only_cache_marks_may_move_in_a_prefix():
    earlier = b'{"model":"m","messages":[{"text":"a","cache_control":{"type":"ephemeral"}}]}'
    later = b'{"model":"m","messages":[{"text":"a"},{"text":"b","cache_control":{"type":"ephemeral"}}]}'
    assert extends(earlier, later)
    assert not extends(earlier, later.replace(b'"m"', b'"n"'))
    assert not extends(earlier, later.replace(b'"a"', b'"A"'))


def test_a_verdict_follows_the_median():
    peer = Figure([100], "ms")
    lines = [Line("", Figure([1, ours, 90], "ms"), peer, must=1 / 10, aim=1 / 20) for ours in (4, 9, 11)]
    assert [line.verdict for line in lines] == ["yes, and the aim", "yes", "**no**"]
