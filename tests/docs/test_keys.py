"""The tables of keys against the types that read them."""

import re
import tomllib
from collections.abc import Mapping
from typing import Literal, get_args, get_origin

import msgspec
import pytest
from pydantic import BaseModel

from agentd.evaluation.cases import LabelledCase
from agentd.settings import Settings
from ports.records import EVENT_TYPES
from ports.script import ScriptedReply
from tests.docs.manual import BLOCKS, SPANS, TABLES, spans
from tests.surface.config import runtime_keys

REQUIRED, ALL, UNKNOWN = "<required>", "<every choice>", "<words>"
FILE = re.compile(r"\.(db|json|lock|moved|reserve|txt)\b")  # whose name looks like a key
# Where the type's default does not tell what happens without the key.
DECIDED_IN_USE = (
    "a2a.agents.*.token_header",
    "mcp.servers.*.call_timeout",
    "plugins.tool_folder",
    "providers.*.max_tokens_field",
    "tools.*.parameters",
)


def fields(kind):
    if issubclass(kind, BaseModel):
        for name, one in kind.model_fields.items():
            default = REQUIRED if one.is_required() else one.get_default(call_default_factory=True)
            yield one.alias or name, one.annotation, default
    else:
        for one in msgspec.structs.fields(kind):
            made = one.default if one.default_factory is msgspec.NODEFAULT else one.default_factory()
            yield one.encode_name, one.type, REQUIRED if one.required else made


def tables_in(kind, path):
    """Each table that a value of this type can be or hold. A name that the user chooses is `*`."""
    arguments = get_args(kind)
    if get_origin(kind) in (dict, Mapping):
        yield from tables_in(arguments[1], f"{path}*.")
    elif arguments:
        for one in arguments:
            yield from tables_in(one, path)
    elif isinstance(kind, type) and issubclass(kind, BaseModel | msgspec.Struct):
        yield path, kind


def choices(kind):
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    return {choice for one in get_args(kind) for choice in choices(one)}


def defaults(kind, prefix=""):
    found = {}
    for name, annotation, default in fields(kind):
        is_all = isinstance(default, list | tuple) and default and set(default) == choices(annotation)
        found[prefix + name] = ALL if is_all else default
        for path, table in tables_in(annotation, f"{prefix}{name}."):
            found |= defaults(table, path)
    return found


CONFIG = defaults(Settings)
KEYS = {
    **CONFIG,
    **dict.fromkeys(DECIDED_IN_USE, UNKNOWN),
    **defaults(ScriptedReply, "<script>."),
    **defaults(LabelledCase, "<case>."),
    **{f"<runtime>.{name}": UNKNOWN for name in runtime_keys()},
}
SCOPES = sorted({key[: key.rfind(".") + 1] for key in KEYS})
KEY_TABLES = [
    table
    for table in TABLES
    if (table.header[0] == "Key" or table.header[0].startswith("`["))
    and not {"always_load", "disallowedTools"} & set(table.names())  # front matter: see test_blocks
    and table.header[1] != "Does"  # a keyboard's
]


def key_of(span):
    """`[models."provider/name"]` is `models`, and `tools.NAME.timeout` is `tools.*.timeout`."""
    return re.sub(r'(?<=\.)([A-Z]+|".*")(?=\.|$)', "*", span.strip("[]?")).rstrip(".*")


def scope_of(table):
    """The table of the config that has the most of its keys."""
    names = [key_of(name) for name in table.names()]
    return max(SCOPES, key=lambda scope: (sum(scope + name in KEYS for name in names), scope != "heartbeat."))


def stated(cell):
    """The values in a cell, with UNKNOWN for words. What follows a colon or a semicolon explains."""
    for part in re.split(r", (?=[\d`]|none)", re.split(r"(?<=`)[:;] ", cell)[0]):
        if re.fullmatch(r"[\d,.]+", part):
            yield float(part.replace(",", ""))
        elif re.fullmatch(r"`[^`]*`", part):
            try:
                yield tomllib.loads(f"value = {part[1:-1]}")["value"]
            except tomllib.TOMLDecodeError:
                yield part[1:-1]
        else:
            yield {"Required": REQUIRED, "All": ALL}.get(part.partition(";")[0], UNKNOWN)


def agrees(said, default):
    if default is UNKNOWN or isinstance(default, BaseModel | msgspec.Struct):
        return True
    if said in (UNKNOWN, ALL) and default in (REQUIRED, None, "", (), [], {}):
        return True  # words do only where there is no value to give
    is_alike = isinstance(said, bool) == isinstance(default, bool)
    return is_alike and said == (list(default) if isinstance(default, tuple) else default)


@pytest.mark.parametrize("table", KEY_TABLES, ids=str)
def test_a_tables_keys_exist_and_have_the_defaults_that_it_states(table):
    scope, wrong = scope_of(table), []
    assert [name for name in table.names() if scope + key_of(name) not in KEYS] == []
    for names, cell, meaning in table.rows if table.header[1] == "Default" else ():
        if not cell and "See [" in meaning:
            continue
        keys, values = [scope + key_of(name) for name in spans(names)], list(stated(cell))
        for key, value in zip(
            keys, values if len(values) == len(keys) else values[:1] * len(keys), strict=True
        ):
            if not agrees(value, KEYS[key]):
                wrong.append(f"{key} is {KEYS[key]!r}, and not {cell!r}")
    assert wrong == []


def test_every_dotted_key_in_the_text_exists():
    sections = {key.split(".")[0] for key in CONFIG if "." in key}
    named = {
        (page, key_of(found[0]))
        for page, found_there in SPANS.items()
        for span in found_there
        if (found := re.match(rf"\[*({'|'.join(sections)})(\.\w+)+\]*(?=$| =)", span))
    }
    assert len(named) > 100
    named = {(page, key) for page, key in named if key not in EVENT_TYPES and not FILE.search(key)}
    assert sorted((page, key) for page, key in named if not any(is_key(key, known) for known in CONFIG)) == []


def is_key(written, key):
    return re.fullmatch(re.escape(key).replace(r"\*", r"[^.]+"), written) is not None


def test_every_key_is_documented():
    """In a table, by its whole name, or by its last on a page that names its section."""
    listed = {scope_of(table) + key_of(name) for table in KEY_TABLES for name in table.names()}
    words = {
        page: {
            word
            for text in (*found, *(one.text for one in BLOCKS if (one.page, one.language) == (page, "toml")))
            for word in re.findall(r"\w+", text)
        }
        for page, found in SPANS.items()
    }
    assert [
        key
        for key in CONFIG.keys() - listed
        if not any({key.split(".")[0], key.split(".")[-1]} <= found for found in words.values())
    ] == []
    assert {key for key in KEYS if key.startswith("<") and key.count(".") == 1} - listed == set()
