"""Changing the built-in reminders, refusing bad ones, and what asking them costs."""

from collections.abc import Sequence
from types import SimpleNamespace

import pytest

from adapters.reminders.configured import ConfiguredReminders, check
from adapters.reminders.shipped import SHIPPED
from adapters.reminders.specs import specs_in_force
from ports.bounds import Bounds, Layer, ReminderSpec
from ports.errors import UsageError
from ports.messages import AssistantMessage, ToolCall, ToolResult, ToolResults


def bounds(*layers):
    return Bounds(tuple(Layer(reminders=tuple(specs)) for specs in layers))


def in_force(*layers):
    return {spec.name: spec for spec in specs_in_force(bounds(*layers))}


def test_the_built_in_reminders_pass_their_own_check():
    assert specs_in_force(bounds(SHIPPED)) == list(SHIPPED)


def test_a_spec_changes_only_what_it_names_and_a_later_layer_wins():
    config = [
        ReminderSpec("todo_nudge", text="List.", interval=5),
        ReminderSpec("refocus", enabled=False),
        ReminderSpec("mode_change", guidance={"auto": "Fly."}),
    ]
    specs = in_force(config, [ReminderSpec("todo_nudge", interval=7, threshold=0)])
    assert specs["todo_nudge"] == ReminderSpec("todo_nudge", "List.", "interval", None, 7, 0, "todos_empty")
    assert "refocus" not in specs
    assert (specs["mode_change"].guidance["auto"], len(specs["mode_change"].guidance)) == ("Fly.", 5)


def test_a_new_trigger_drops_the_old_ones_numbers():
    spec = in_force([ReminderSpec("todo_nudge", trigger="once")])["todo_nudge"]
    assert (spec.interval, spec.threshold, spec.text) == (None, None, SHIPPED[0].text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "refocsu", "text": None, "enabled": False}, "did you mean 'refocus'"),
        ({"name": "refocus", "text": ""}, "enabled = false"),
        ({"name": "surroundings"}, "cannot be changed"),
        ({"name": ""}, "needs a name"),
        ({"text": None}, "no text"),
        ({"point": "pre_tool"}, "between a call and its result"),
        ({"trigger": "on_truncation", "point": "pre_stream"}, "choose from post_stream"),
        ({"trigger": "once_after", "point": "pre_session"}, "cannot fire at pre_session"),
        ({"name": "todo_nudge", "point": "pre_session"}, "threshold = 0"),
        ({"trigger": "interval"}, "needs an interval"),
        ({"trigger": "interval", "interval": 0}, "needs an interval"),
        ({"interval": 3}, 'set trigger = "interval"'),
        ({"guidance": {"auto": "Go."}}, "takes no guidance"),
        ({"threshold": 3}, "takes no threshold"),
        ({"trigger": "on_stalled_todos", "threshold": 1}, "at least 2"),
        ({"trigger": "on_stalled_todos", "when": "todos_empty"}, "cannot stall"),
    ],
)
def test_a_reminder_that_could_never_work_is_refused(keys, message):
    with pytest.raises(UsageError, match=f"in the config: .*{message}"):
        check(bounds([ReminderSpec(**{"name": "own", "text": "Hi.", **keys})]))


def test_a_name_is_used_once_in_a_layer():
    with pytest.raises(UsageError, match="used twice"):
        check(bounds([ReminderSpec("own", "Hi.")] * 2))


def test_a_bad_reminder_stops_the_command_before_any_request(site):
    with site.config.open("a") as config:
        config.write('[[reminders]]\nname = "own"\ntext = "Hi."\ntrigger = "interval"\n')
    ended = site.agentd("run", "Go.")
    assert (ended.returncode, "needs an interval" in ended.stderr, site.server.requests) == (2, True, [])


class FailingSteps(Sequence):
    def __init__(self, steps):
        self.steps, self.reads = steps, 0

    def __len__(self):
        return 2 * self.steps

    def __getitem__(self, index):
        self.reads += 1
        if index % 2:
            return ToolResults((ToolResult("c", "bash", "No.", is_error=True),))
        return AssistantMessage((ToolCall("c", "bash", {}),))


async def test_the_cost_of_asking_does_not_grow_with_the_history():
    reminders, reads = ConfiguredReminders(None, ()), []
    settings = SimpleNamespace(
        bounds=Bounds(), mode="auto", has_tool=bool, limits=SimpleNamespace(max_steps=10**9)
    )
    for steps in (1000, 100_000):
        history = FailingSteps(steps)
        for point in ("pre_stream", "post_stream", "post_tool", "post_session"):
            moment = SimpleNamespace(
                point=point, turn_id="t", settings=settings, steps=steps, session_steps=steps, kept={}
            )
            for reminder in reminders.at(moment):
                await reminder.due(moment, history, None)
        reads.append(history.reads)
    assert 0 < reads[0] == reads[1] < 200
