"""From a request's body to a valid value. A wrong shape is a 400, and a broken rule is a 422."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, NoReturn, TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, Meta

from agentd.http.wire import MAX_BODY, Checkpoint, Grants, Refusal, Start, is_name, within
from ports.values import well_formed

T = TypeVar("T")

_DEEPEST = 200
_MOST_NAMES = 256
_REQUIRED_GRANTS = ("tools", "models", "memory", "secrets")
_SENSITIVITIES = ("internal", "confidential", "restricted")
_ZERO_TIME = datetime.min.replace(tzinfo=UTC)

# As in Go, null has every type, and then breaks a rule.
_Names: TypeAlias = list[str | None] | None


class _Body(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    pass


class _Grants(_Body):
    tools: _Names = None
    models: _Names = None
    memory: _Names = None
    secrets: _Names = None
    child_agents: _Names = None
    peers: _Names = None
    memory_sensitivities: _Names = None
    spawn_tasks: bool | None = None


class _Start(_Body):
    execution_id: str | None
    agent_version_ref: str | None
    goal: str | None
    input: Any
    capabilities: _Grants | None


class _Checkpoint(_Body):
    schema_version: str | None = None
    state: Any = UNSET
    created_at: Annotated[datetime, Meta(tz=True)] | None = None


class _Restore(_Body):
    execution_id: str | None = None
    checkpoint: _Checkpoint | None = None


def decode_start(body: bytes, traceparent: str | None) -> Start:
    start = _decode(body, _Start)
    execution_id = _text("executionId", start.execution_id, 128)
    if "/" in execution_id:  # no path could name it, so it could be neither read nor stopped
        raise Refusal("INVALID_START", "executionId must not contain /")
    return Start(
        execution_id,
        _text("agentVersionRef", start.agent_version_ref, 256),
        _text("goal", start.goal, 16_384),
        start.input,
        _grants(start.capabilities or _Grants()),
        traceparent,
    )


def decode_restore(body: bytes, execution_id: str) -> Checkpoint:
    restore = _decode(body, _Restore)
    if restore.execution_id != execution_id:
        raise Refusal("RESTORE_ID_MISMATCH", "the body's executionId differs from the path's")
    given = restore.checkpoint or _Checkpoint()
    checkpoint = Checkpoint(given.schema_version or "", given.state, given.created_at or _ZERO_TIME)
    return msgspec.structs.replace(valid_checkpoint(checkpoint), state=given.state)


def valid_checkpoint(checkpoint: object) -> Checkpoint:
    """With its state encoded, and its time in UTC."""
    if not isinstance(checkpoint, Checkpoint) or not is_name(checkpoint.schema_version, 256):
        raise Refusal("INVALID_CHECKPOINT", "schemaVersion must be a non-blank string of at most 256 bytes")
    if (state := within(MAX_BODY, checkpoint.state)) is None:
        raise Refusal("INVALID_CHECKPOINT", "state must be JSON of at most 2 MiB")
    try:
        at = checkpoint.created_at.astimezone(UTC)
    except (AttributeError, OverflowError, ValueError):
        at = _ZERO_TIME
    if at == _ZERO_TIME:
        raise Refusal("INVALID_CHECKPOINT", "createdAt must be a non-zero time")
    return Checkpoint(well_formed(checkpoint.schema_version), state, at)


def _text(field: str, text: str | None, limit: int) -> str:
    if text is None or not is_name(text, limit):
        raise Refusal("INVALID_START", f"{field} must be a non-blank string of at most {limit} bytes")
    return text


def _grants(given: _Grants) -> Grants:
    fields: dict[str, Any] = msgspec.to_builtins(given)
    spawns = bool(fields.pop("spawnTasks"))
    for field, names in fields.items():
        if names is None and field in _REQUIRED_GRANTS:
            raise Refusal("INVALID_START", f"capabilities.{field} must be an array; [] grants nothing")
        fields[field] = names = [_text(f"each of capabilities.{field}", name, 256) for name in names or ()]
        if field == "memorySensitivities":
            if not set(names) <= set(_SENSITIVITIES):
                raise Refusal("INVALID_START", f"capabilities.{field} takes {', '.join(_SENSITIVITIES)}")
        elif len(names) > _MOST_NAMES or len(set(names)) < len(names):
            raise Refusal("INVALID_START", f"capabilities.{field} holds at most {_MOST_NAMES} distinct names")
    if spawns and not fields["childAgents"]:
        raise Refusal("INVALID_START", "capabilities.spawnTasks needs childAgents")
    return msgspec.convert({**fields, "spawnTasks": spawns}, Grants)


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        value = json.loads(body.decode(), object_pairs_hook=_object, parse_constant=_not_json)
        return msgspec.convert(_cleaned(value, _DEEPEST), kind)
    except RecursionError:
        raise Refusal("INVALID_JSON", f"the body is nested over {_DEEPEST} deep") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise Refusal("INVALID_JSON", well_formed(str(error))[:300]) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if (key := well_formed(key)) in found:
            raise ValueError(f"duplicate key {key!r}")
        found[key] = value
    return found


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _cleaned(value: Any, depth: int) -> Any:
    """Lone surrogates become U+FFFD, as in Go."""
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _cleaned(inner, depth - 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_cleaned(inner, depth - 1) for inner in value]
    return well_formed(value) if isinstance(value, str) else value
