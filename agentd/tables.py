"""Reading TOML into tables, with errors that name the key and the nearest valid one."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ports.errors import UsageError, suggestion
from ports.text import decoded

TableT = TypeVar("TableT", bound=BaseModel)


def parse_toml(data: bytes, path: str) -> dict[str, Any]:
    try:
        text = decoded(data)
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        last = text.rstrip().count("\n") + 1
        problem = str(error).replace("(at end of document)", f"(at line {last}, where the file ends)")
        if problem.startswith("Cannot declare"):  # as when an example is pasted under the template
            problem += "; a [heading] may appear only once, so move these keys under the first one"
        raise UsageError(f"{path} is not valid TOML: {problem}") from None


def read_table(kind: type[TableT], data: bytes, path: str) -> TableT:
    try:
        return kind.model_validate(parse_toml(data, path))
    except ValidationError as invalid:
        raise UsageError("\n".join(f"{path}: {explain(kind, error)}" for error in invalid.errors())) from None


def explain(root: type[BaseModel], error: Mapping[str, Any]) -> str:
    keys = tuple(key for key in error["loc"] if isinstance(key, str))
    if error["type"] == "extra_forbidden":
        return unknown_key(root, keys)
    message = "should be a table" if error["type"] in ("model_type", "dict_type") else error["msg"]
    entry = next((f" (entry {key + 1})" for key in error["loc"] if isinstance(key, int)), "")
    return f"{'.'.join(keys)}{entry}: {message.removeprefix('Input ').removeprefix('Value error, ')}"


def unknown_key(root: type[BaseModel], keys: Sequence[str]) -> str:
    # A key under the wrong heading is as common as a misspelt one.
    elsewhere = [".".join(path) for path in key_paths(root) if path[-1] == keys[-1]]
    if list(keys) in (["mcpServers"], ["mcp_servers"]):  # as Claude Code and Codex spell it
        elsewhere = [path for path in map(".".join, key_paths(root)) if path == "mcp.servers"]
    hint = (
        f"did you mean {elsewhere[0]!r}?" if elsewhere else suggestion(keys[-1], _valid_keys(root, keys[:-1]))
    )
    if elsewhere[:1] == [keys[-1]]:
        hint += " That goes above the first [heading]"
    return f"unknown key {'.'.join(keys)!r}; {hint}"


def key_paths(root: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    for name, field in root.model_fields.items():
        yield (name,)
        if _is_table(field.annotation):
            yield from ((name, key) for key in _valid_keys(root, [name]))


def _valid_keys(root: type[BaseModel], parents: Sequence[str]) -> list[str]:
    kind: Any = root
    for key in parents:
        kind = get_args(kind)[1] if get_origin(kind) is dict else kind.model_fields[key].annotation
        if get_origin(kind) is not dict:
            kind = next(filter(_is_table, get_args(kind)), kind)
    return list(kind.model_fields)


def _is_table(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)
