"""From the layers' specs to the reminders in force, refusing those that could never work."""

from msgspec.structs import asdict, replace

from adapters.reminders.shipped import SHIPPED
from adapters.reminders.triggers import TRIGGERS
from ports.bounds import Bounds, ReminderSpec
from ports.errors import UsageError, suggestion

_FIXED = ("surroundings", "answer_format")


def specs_in_force(bounds: Bounds) -> list[ReminderSpec]:
    """Raises UsageError."""
    specs = {spec.name: spec for spec in SHIPPED}
    for layer in bounds.layers:
        seen = set()
        for given in layer.reminders:
            earlier = specs.get(given.name)
            spec = _changed(earlier, given) if earlier else given
            problem = "its name is used twice; rename one" if given.name in seen else _problem(spec, specs)
            if problem:
                where = f"{layer.directory}/.agentd/config.toml" if layer.directory else "the config"
                raise UsageError(f"reminder {given.name!r} in {where}: {problem}")
            seen.add(given.name)
            specs[given.name] = spec
    return [spec for spec in specs.values() if spec.enabled]


def _changed(earlier: ReminderSpec, given: ReminderSpec) -> ReminderSpec:
    if given.trigger not in (None, earlier.trigger or "always"):  # the rest belonged to the old trigger
        earlier = ReminderSpec(earlier.name, earlier.text, when=earlier.when)
    changes = {key: value for key, value in asdict(given).items() if value is not None}
    return replace(earlier, **changes | {"guidance": earlier.guidance | given.guidance})


def _problem(spec: ReminderSpec, known: dict[str, ReminderSpec]) -> str | None:
    if not spec.name.strip():
        return "it needs a name"
    if spec.name in _FIXED:
        return "that reminder is part of agentd and cannot be changed; choose another name"
    if not (spec.text or "").strip() and not spec.guidance:
        if spec.name in known:
            return "its text is empty; to switch it off, set enabled = false"
        return (
            f"it has no text, and there is no reminder of that name to change; {suggestion(spec.name, known)}"
        )
    return _point_problem(spec) or _key_problem(spec)


def _point_problem(spec: ReminderSpec) -> str | None:
    name = spec.trigger or "always"
    points = TRIGGERS[name].points
    if spec.point == "pre_tool":
        return "nothing can come between a call and its result; use post_tool, or a hook at pre_tool"
    if spec.point not in (None, *points):
        return f"trigger {name} cannot fire at {spec.point}; choose from {', '.join(points)}"
    if name == "interval" and spec.point == "pre_session" and spec.threshold:
        return "a turn has taken no steps at pre_session; set threshold = 0, or choose another point"
    return None


def _key_problem(spec: ReminderSpec) -> str | None:
    name = spec.trigger or "always"
    trigger = TRIGGERS[name]
    if name == "interval" and (spec.interval or 0) < 1:
        return "trigger interval needs an interval of at least 1 step"
    if name != "interval" and spec.interval is not None:
        return f'trigger {name} takes no interval; remove it, or set trigger = "interval"'
    if name != "on_mode_change" and spec.guidance:
        return f'trigger {name} takes no guidance; remove it, or set trigger = "on_mode_change"'
    if spec.threshold is not None and trigger.threshold is None:
        return f"trigger {name} takes no threshold; remove it"
    if spec.threshold is not None and spec.threshold < trigger.least_threshold:
        return f"trigger {name} needs a threshold of at least {trigger.least_threshold}"
    if name == "on_stalled_todos" and spec.when == "todos_empty":
        return "an empty list cannot stall; remove `when`"
    return None
