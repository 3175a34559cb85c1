"""The public Python names, less the members that docs/architecture/compatibility.md calls internal."""

import dataclasses
import dis
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

from tests.surface.facts import default, line

MODULES = ("agentd.api", "agentd.client", "agentd.testing")
PAGE = Path(__file__).parents[2] / "docs/architecture/compatibility.md"
# Users write these, so a new member or parameter would break them.
_IMPLEMENTED = ("Clock", "Hook", "Judge", "Model", "PolicyCheck", "Reminder", "Runtime", "Tool")
_SPECIAL = ("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__add__")
_OPAQUE = ("Settings",)  # its fields are the config's keys


def python():
    rules = member_rules()
    for module, name, value in exported():
        key = f"{module}.{name}"
        if is_class(value):
            yield from _class(key, value, rules)
        elif inspect.isfunction(value):
            yield from _function(key, value)
        else:
            values = get_args(value) if get_origin(value) is Literal else ()
            yield line(key, map(json.dumps, values) if values else ["alias"])


def exported():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield module.__name__, name, getattr(module, name)


def is_class(value):
    return get_origin(value) is None and isinstance(value, type)


def is_ours(kind):
    return kind.__module__.partition(".")[0] in ("agentd", "ports", "states", "adapters")


def member_rules():
    """By type: whether the listed members are the only public ones or the internal ones, and the list."""
    rows = re.findall(r"^\| `(\w+)` \| (Only|All but) (.*) \|$", PAGE.read_text(), re.MULTILINE)
    return {name: (which == "Only", re.findall(r"`(\w+)`", listed)) for name, which, listed in rows}


def is_public(kind, member, rules):
    only, listed = rules.get(kind.__name__, (False, ()))
    return (member in listed) == only and (not member.startswith("_") or member in _SPECIAL)


def members(kind):
    """Each one's function or property, or None for a plain attribute."""
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        if inspect.isfunction(init := vars(base).get("__init__")) and not dataclasses.is_dataclass(base):
            found |= {step.argval: None for step in dis.get_instructions(init) if step.opname == "STORE_ATTR"}
        for name, value in vars(base).items():
            value = value.__func__ if isinstance(value, classmethod | staticmethod) else value
            if inspect.isfunction(value) or isinstance(value, property):
                found[name] = value
    fields = getattr(kind, "__struct_fields__", None) or getattr(kind, "__dataclass_fields__", ())
    return {} if kind.__name__ in _OPAQUE else found | dict.fromkeys(fields)


def constructor(kind, rules):
    """Its public parameters, or None if users cannot make one."""
    has_own = hasattr(kind, "__struct_fields__") or inspect.isfunction(kind.__init__)
    if not has_own or getattr(kind, "_is_protocol", False) or kind.__name__ in _OPAQUE:
        return None
    public, after_internal = [], False
    for one in inspect.signature(kind).parameters.values():
        if one.name not in members(kind) or is_public(kind, one.name, rules):
            public.append(one.replace(kind=one.KEYWORD_ONLY) if after_internal else one)
        elif one.default is one.empty:
            return None
        else:
            after_internal = True
    return public


def _class(key, kind, rules):
    names = {value: name for _, name, value in exported() if is_class(value)}
    bases = [base for base in kind.__mro__[1:] if base in names or base.__module__ == "builtins"]
    yield line(key, ["class", *(base.__name__ for base in bases if base not in (object, BaseException))])
    if (parameters := constructor(kind, rules)) is not None:
        yield line(f"{key}()", ["constructor"])
        yield from _parameters(f"{key}()", parameters)
    implemented = kind.__name__ in _IMPLEMENTED
    for name, value in members(kind).items():
        if is_public(kind, name, rules):
            if inspect.isfunction(value):
                yield from _function(f"{key}.{name}", value, implemented=implemented)
            else:
                yield line(f"{key}.{name}", ["attribute"], required=implemented)


def _function(key, function, *, implemented=False):
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    yield line(f"{key}()", [kind], required=implemented)
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    yield from _parameters(f"{key}()", parameters, implemented=implemented)


def _parameters(key, parameters, *, implemented=False):
    for place, one in enumerate(parameters, 1):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield line(f"{key} {'*' if one.kind is one.VAR_POSITIONAL else '**'}", ["any"])
            continue
        ways = [f"#{place}"] * (one.kind is not one.KEYWORD_ONLY)
        ways += ["keyword"] * (one.kind is not one.POSITIONAL_ONLY)
        yield line(f"{key} {one.name}", ways, required=implemented or one.default is one.empty)
        yield from default(f"{key} {one.name}", one.default) if _is_word(one.default) else ()


def _is_word(value):
    """Not text for people."""
    return len(str(value).split()) == 1
