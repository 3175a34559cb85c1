"""Holding a value against a schema. Run as a script, it reads both from stdin, under a deadline."""

import itertools
import json
import signal
import sys
from typing import Any

_SHOWN_ERRORS = 8
_ERROR_LENGTH = 300
_CPU_SECONDS = 3


def validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators

    return validators.validator_for(schema, default=Draft202012Validator)


def problems(value: Any, schema: dict[str, Any]) -> list[str]:
    from referencing import Registry

    # The default registry would fetch a remote $ref.
    errors = validator_class(schema)(schema, registry=Registry()).iter_errors(value)
    try:
        return [f"- {e.json_path}: {_shorten(e.message)}" for e in itertools.islice(errors, _SHOWN_ERRORS)]
    except RecursionError:
        return ["- $: nested too deeply to check"]


def _shorten(message: str) -> str:
    """The message starts with the offending value and ends with the rule, so the middle goes."""
    half = _ERROR_LENGTH // 2
    return message if len(message) <= _ERROR_LENGTH else f"{message[:half]} ... {message[-half:]}"


if __name__ == "__main__":
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)  # its signal kills, even if the daemon has died
    json.dump(problems(*json.load(sys.stdin.buffer)), sys.stdout)
