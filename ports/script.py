"""The script format: a model's replies, written down. The test server and the `script` provider play it."""

import json
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
from msgspec import Meta

from ports.errors import UsageError, suggestion
from ports.model import StopReason
from ports.usage import Usage
from ports.values import JsonObject, Value

Fault: TypeAlias = Literal[
    "overloaded",
    "drop",
    "stall",
    "no_end",
    "empty",
    "overflow",
    "quota",
    "stale_signature",
    "malformed_call",
]
_Count: TypeAlias = Annotated[int, Meta(ge=0)]
_Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]

_MAX_FILE_BYTES = 64 * 2**20
_CHOICES = {"stop": get_args(StopReason), "fault": get_args(Fault)}


class _Strict(Value, frozen=True, forbid_unknown_fields=True):
    pass


class ScriptedCall(_Strict, frozen=True):
    name: str
    arguments: JsonObject | str = msgspec.field(default_factory=dict)  # a string is sent as it stands
    id: str | None = None  # on the wire

    @property
    def arguments_json(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments, ensure_ascii=False)

    @property
    def parsed_arguments(self) -> JsonObject | None:
        """A fresh copy, or None if the arguments are not a JSON object."""
        try:
            parsed = json.loads(self.arguments_json or "{}")
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


class ScriptedUsage(_Strict, frozen=True):
    input_tokens: _Count = 0
    cached_tokens: _Count = 0
    output_tokens: _Count = 0
    reasoning_tokens: _Count = 0
    cost_usd: Annotated[float, Meta(ge=0, le=1e9)] | None = None  # only the `script` provider reports it

    def __post_init__(self) -> None:
        if self.cached_tokens > self.input_tokens:
            raise ValueError("input_tokens includes cached_tokens, so it cannot be smaller")
        if self.reasoning_tokens > self.output_tokens:
            raise ValueError("output_tokens includes reasoning_tokens, so it cannot be smaller")


class ScriptedError(_Strict, frozen=True):
    status: Annotated[int, Meta(ge=400, le=599)]
    message: str = "The script fails this request."
    code: str | None = None
    retry_after: _Seconds | None = None


class ScriptedReply(_Strict, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: tuple[ScriptedCall, ...] = ()
    stop: StopReason = "end"
    usage: ScriptedUsage | None = None
    delay: _Seconds = 0
    expect: str | tuple[str, ...] = ()
    repeat: Annotated[int, Meta(ge=1)] = 1
    hold: bool = False
    error: ScriptedError | None = None
    fault: Fault | None = None

    def __post_init__(self) -> None:
        if self.error and self.fault:
            raise ValueError("a reply fails in one way: give `error` or `fault`, not both")
        if self.fault == "empty" and (self.text or self.calls):
            raise ValueError("the fault 'empty' cannot have `text` or `calls`")

    def usage_for(self, input_size: int) -> Usage:
        """The scripted usage, or else one that follows from sizes alone."""
        if self.usage:
            return Usage(**msgspec.structs.asdict(self.usage))
        reasoning = tokens_in(len(self.reasoning))
        said = len(self.text) + sum(len(call.name) + len(call.arguments_json) for call in self.calls)
        return Usage(tokens_in(input_size), 0, tokens_in(said) + reasoning, reasoning)

    def unmet_expectation(self, newest_input: Iterable[str]) -> str | None:
        if not self.expect:
            return None
        seen = "\n".join(newest_input)
        for wanted in (self.expect,) if isinstance(self.expect, str) else self.expect:
            if wanted not in seen:
                shown = seen if len(seen) <= 2000 else f"{seen[:1000]} [...] {seen[-1000:]}"
                return f"expects {wanted!r} in the newest input, which was {shown!r}"
        return None


class Script:
    """Replies by position, where a reply takes up `repeat` positions."""

    def __init__(self, replies: Sequence[ScriptedReply]) -> None:
        self.replies = replies
        self._ends = list(accumulate(reply.repeat for reply in replies))
        self.length = self._ends[-1] if replies else 0

    def index_at(self, position: int) -> int:
        """An index into `replies`, or their number once the script is spent."""
        return bisect_right(self._ends, position)

    @property
    def is_priced(self) -> bool:
        return any(reply.usage and reply.usage.cost_usd is not None for reply in self.replies)

    @property
    def spent_message(self) -> str:
        return f"the script is spent: the model was asked again after all {self.length} of its replies"


def tokens_in(size: int) -> int:
    return -(-size // 4)


def deltas(text: str) -> list[str]:
    """The pieces in which `text` is streamed: at most eight, of at least four characters."""
    size = max(4, -(-len(text) // 8))
    return [text[start : start + size] for start in range(0, len(text), size)]


def load_script(path: str | os.PathLike[str]) -> Script:
    """Read a script file. Blocks. Raises UsageError."""
    source = f"script {os.fspath(path)}"
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_FILE_BYTES:
            raise UsageError(f"{source}: must be a regular file of at most {_MAX_FILE_BYTES >> 20} MiB")
        with open(path, "rb") as file:
            document = json.loads(file.read(), object_pairs_hook=_without_repeats, parse_constant=_refuse)
    except OSError as error:
        raise UsageError(f"{source}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{source}: byte {error.start} is not valid text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        hint = "comments and trailing commas are not allowed" if error.doc.strip() else "the file is empty"
        raise UsageError(f"{source}: {place}: not valid JSON: {error.msg} ({hint})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source}: {error}") from None
    return parse_script(document, source)


def parse_script(document: object, source: str = "script") -> Script:
    if isinstance(document, dict):
        _check_keys(document, ("replies",), source)
        document = document.get("replies")
    if not isinstance(document, list | tuple):
        raise UsageError(f'{source}: must be a list of replies, or {{"replies": [...]}}')
    return Script([parse_reply(reply, f"{source}: replies[{index}]") for index, reply in enumerate(document)])


def parse_reply(reply: object, place: str) -> ScriptedReply:
    if isinstance(reply, ScriptedReply):
        return reply
    if isinstance(reply, str):
        return ScriptedReply(text=reply)
    if not isinstance(reply, dict):
        raise UsageError(f"{place}: a reply is a string or an object, not {type(reply).__name__}")
    # msgspec refuses these too, but cannot suggest the nearest valid name.
    _check_keys(reply, ScriptedReply.__struct_fields__, place)
    _check_keys(reply.get("usage"), ScriptedUsage.__struct_fields__, f"{place}.usage")
    _check_keys(reply.get("error"), ScriptedError.__struct_fields__, f"{place}.error")
    if isinstance(calls := reply.get("calls"), list | tuple):
        for index, call in enumerate(calls):
            _check_keys(call, ScriptedCall.__struct_fields__, f"{place}.calls[{index}]")
    for key, choices in _CHOICES.items():
        if isinstance(value := reply.get(key), str) and value not in choices:
            raise UsageError(f"{place}.{key}: unknown value {value!r}; {suggestion(value, choices)}")
    try:
        return msgspec.convert(reply, ScriptedReply)
    except msgspec.ValidationError as error:
        cause, *inner = re.split(r" - at `\$(.*)`$", str(error))
        raise UsageError(f"{place}{''.join(inner)}: {cause}") from None


def _check_keys(value: object, valid: Sequence[str], place: str) -> None:
    for key in value if isinstance(value, dict) else ():
        if key not in valid:
            raise UsageError(f"{place}: unknown key {key!r}; {suggestion(str(key), valid)}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
    result: JsonObject = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key!r} appears twice in one object; remove one")
        result[key] = value
    return result


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not valid JSON; write a number")
