"""The built-in reminders. Each costs tokens, so a short turn that goes well meets none."""

from ports.bounds import ReminderSpec

_GO_AHEAD = "Go on with the request, making the changes that it needs."

SHIPPED = (
    ReminderSpec(
        "todo_nudge",
        "If several steps remain, list them with the todo tool. Otherwise just carry on.",
        "interval",
        interval=10,
        threshold=10,
        when="todos_empty",
    ),
    ReminderSpec(
        "refocus",
        "You have taken {steps} steps. Read the request again, and drop any work that it does not need.",
        "once_after",
        threshold=25,
    ),
    ReminderSpec(
        "steps_running_out",
        "Replies left in this turn, counting the next: {steps_left}. Finish what matters most. "
        "The last reply must make no calls, and must say what is done and what is not.",
        "turns_before_max",
    ),
    ReminderSpec(
        "repeated_failure",
        "The same {tool} call has now failed {count} times. Read the error, and do not repeat the call "
        "until you have dealt with its cause. If you cannot, take another approach or say what stops you.",
        "on_repeated_failure",
    ),
    ReminderSpec(
        "mode_change",
        "The mode was {previous_mode} until now.",
        "on_mode_change",
        guidance={
            "readonly": "Describe any change that is still needed, and do not attempt it.",
            "plan": "Leave any change that is still needed for the plan.",
            "standard": _GO_AHEAD,
            "auto": _GO_AHEAD,
            "auto-with-judge": _GO_AHEAD,
        },
    ),
    ReminderSpec(
        "truncation",
        "Your reply was cut off at the output limit. Do not continue it: start again, and be briefer.",
        "on_truncation",
    ),
    ReminderSpec(
        "stalled_todos",
        "Your todo list has open items:\n{todos}\n"
        "Go on with them. Mark those that are done, and remove any that you cannot do, saying why.",
        "on_stalled_todos",
    ),
)
