"""The Runtime Interface's values, limits and errors."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import UNSET, UnsetType

HEADER = "Fenced-Runtime-Interface"
PROTOCOLS = {version: f"fenced.runtime.interface/{version}" for version in ("v1", "v1alpha1")}

MAX_BODY = 2 << 20  # also of an output, and of a checkpoint's state
MAX_PAYLOAD = 256 << 10
PAGE_EVENTS, PAGE_BYTES = 256, 1 << 20

_STATUSES = {
    "INVALID_JSON": 400,
    "INVALID_EXECUTION_ID": 400,
    "INVALID_CURSOR": 400,
    "UNAUTHORIZED": 401,
    "FORBIDDEN": 403,
    "ROUTE_NOT_FOUND": 404,
    "EXECUTION_NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "REQUEST_TIMEOUT": 408,
    "EXECUTION_CONFLICT": 409,
    "INVALID_START": 422,
    "RESTORE_ID_MISMATCH": 422,
    "INVALID_CHECKPOINT": 422,
    "CHECKPOINT_FAILED": 422,
    "RESTORE_FAILED": 422,
    "CAPACITY_EXHAUSTED": 429,
    "RETENTION_EXHAUSTED": 429,
    "ENCODING_FAILED": 500,
    "INTERNAL_ERROR": 500,
    "STORAGE_FAILED": 503,
    "CHECKPOINT_TIMEOUT": 504,
    "RESTORE_TIMEOUT": 504,
}
_FAILURES = {
    "EXECUTION_TIMEOUT": "the execution passed its deadline",
    "EXECUTION_CANCELLED": "the execution was stopped",
    "ADAPTER_FAILED": "the execution did not complete",
    "INVALID_RESULT": "the execution's output is missing, not JSON, or over 2 MiB",
}

Progress: TypeAlias = Literal["ACCEPTED", "RUNNING"]


class Refusal(Exception):
    """An error response. The caller is shown its detail."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code, self.detail, self.status = code, detail, _STATUSES[code]


class _Wire(msgspec.Struct, frozen=True, rename="camel"):
    pass


class Grants(_Wire, frozen=True):
    """Symbolic names. What is not named is not granted."""

    tools: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    memory: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    child_agents: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    memory_sensitivities: tuple[str, ...] = ()
    spawn_tasks: bool = False


class Start(_Wire, frozen=True):
    """A valid request to run."""

    execution_id: str
    agent_version_ref: str
    goal: str
    input: Any
    capabilities: Grants
    traceparent: str | None = None  # the header, unchecked

    def fingerprint(self) -> str:
        grants = msgspec.to_builtins(self.capabilities)
        given = {name: grant for name, grant in grants.items() if grant}
        essence = [self.execution_id, self.agent_version_ref, self.goal, self.input, given]
        try:
            return hashlib.sha256(json.dumps(essence, sort_keys=True, allow_nan=False).encode()).hexdigest()
        except ValueError:
            raise Refusal("ENCODING_FAILED", "input holds a number that is too large to normalise") from None


def now() -> datetime:
    return datetime.now(UTC)


class Checkpoint(_Wire, frozen=True):
    schema_version: str
    state: Any
    created_at: datetime = msgspec.field(default_factory=now)


class Event(_Wire, frozen=True):
    sequence: int
    type: str
    payload: msgspec.Raw
    occurred_at: datetime


class Outcome(_Wire, frozen=True, kw_only=True):
    """What the protocol calls a Result."""

    execution_id: str
    status: Literal["SUCCEEDED", "FAILED", "CANCELLED"]
    output: msgspec.Raw | UnsetType = UNSET
    error_code: str | UnsetType = UNSET
    error: str | UnsetType = UNSET
    completed_at: datetime


def failure(execution_id: str, code: str, at: datetime) -> Outcome:
    return Outcome(
        execution_id=execution_id,
        status="CANCELLED" if code == "EXECUTION_CANCELLED" else "FAILED",
        error_code=code,
        error=_FAILURES[code],
        completed_at=at,
    )


def outcome_of(execution_id: str, output: Any, at: datetime) -> Outcome:
    """Of a run that returned."""
    encoded = None if output is None else within(MAX_BODY, output)
    if encoded is None:
        return failure(execution_id, "INVALID_RESULT", at)
    return Outcome(execution_id=execution_id, status="SUCCEEDED", output=encoded, completed_at=at)


def within(limit: int, value: Any) -> msgspec.Raw | None:
    """None unless it is JSON of at most that many bytes. msgspec would turn NaN into null."""
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        return None
    return msgspec.Raw(encoded) if len(encoded) <= limit else None


def is_name(text: object, limit: int) -> bool:
    return isinstance(text, str) and bool(text.strip()) and len(text.encode(errors="replace")) <= limit
