"""The tables of methods, events, errors, tools, metrics and routes, each in both directions."""

import re
from typing import get_args

import msgspec

from agentd.bridges.tool_server.server import _OFFERS
from agentd.rpc import protocol
from ports.model import ModelErrorKind
from ports.records import EVENT_TYPES
from ports.script import Fault
from tests.docs.manual import PAGES, SPANS, rows, spans, table_naming, tables
from tests.surface import turns
from tests.surface.facts import by_key
from tests.surface.record import today


def facts(surface, prefix=""):
    found = by_key(today(surface)).items()
    return {key.removeprefix(prefix): fact.alternatives for key, fact in found if key.startswith(prefix)}


def arguments(cell):
    """Whether each is optional. Brackets hold values."""
    return {name.rstrip("?"): name.endswith("?") for name in spans(re.sub(r" \(.*?\)", "", cell))}


def parameters(method):
    return {
        one.encode_name: not one.required for one in msgspec.structs.fields(protocol.METHODS[method].params)
    }


def test_the_methods_are_the_protocols():
    assert set(table_naming("turn/start", "Method", "Parameters").names()) == protocol.METHODS.keys()


def test_each_method_has_the_parameters_that_are_stated():
    wrong = []
    for names, cell, _ in rows("Method", "Parameters"):
        said = arguments(cell)
        real = [parameters(method) for method in spans(names)]
        wrong += [f"{names} has no {name}" for name in said if not any(name in one for one in real)]
        wrong += [
            f"{names} needs {name}"
            for name in said
            if said[name] and not all(one.get(name, 1) for one in real)
        ]
        if "](" not in cell and "below" not in cell:
            wrong += [f"{names} also has {name}" for one in real for name in one if name not in said]
    assert wrong == []
    assert set(table_naming("delivery", "Parameter").names()) == parameters("turn/start").keys()


def test_the_fields_of_results_that_are_stated_exist():
    known, wrong = today("socket"), []
    for names, _, cell in rows("Method", "Parameters"):
        own = " ".join(line for line in known if line.split()[0] in spans(names))
        if re.fullmatch(r"(`\w+`(, |; | and )?)+", cell):  # a plain list, since a sentence names other things
            wrong += [(names, name) for name in spans(cell) if not re.search(rf"result\S*\.{name} ", own)]
    assert wrong == []


def test_the_events_are_the_journals():
    assert sorted(table_naming("turn.accepted", "`type`", "Says").names()) == sorted(EVENT_TYPES)


def test_the_sockets_errors_have_their_codes():
    said = {
        kind.strip("`"): {code, *["retryable"] * ("Retryable" in cause)}
        for code, kind, cause in rows("Code", "`kind`")
    }
    assert said == facts("socket", "error ")


def test_the_kinds_of_error_are_those_that_a_turn_can_end_with():
    of_models = set(table_naming("rate_limit", "Kind", "Cause").names())
    assert of_models == set(get_args(ModelErrorKind))
    [retried] = [table for table in tables() if table.header[1:2] == ["Retried"]]
    assert set(retried.names()) == of_models
    assert {*table_naming("max_steps", "`error.kind`").names(), *of_models} == turns.error_kinds()


def test_the_scripts_faults_are_the_servers():
    assert {name for table in tables("`fault`") for name in table.names()} == set(get_args(Fault))


def optional(schema):
    return {name: name not in schema.get("required", ()) for name in schema.get("properties", ())}


def test_each_tool_has_the_arguments_that_are_stated():
    built_in = turns.tool_schemas()
    served = {name: offer.arguments.model_json_schema() for name, offer in _OFFERS.items()}
    real = {name: optional(schema) for name, schema in (built_in | served).items()}
    said = {spans(name)[0]: arguments(cell) for name, cell, _ in rows("Tool", "Arguments")}
    assert said == {name: real.get(name) for name in said}
    assert served.keys() <= said.keys()
    called = {}  # in the text, as `tool(one, other?)`
    for span in (span for found in SPANS.values() for span in found):
        if (call := re.fullmatch(r"(\w+)\(([a-z_?, ]+)\)", span)) and call[1] in real.keys() - said.keys():
            called.setdefault(call[1], set()).update(re.findall(r"\w+", call[2]))
    assert called == {name: set(real[name]) for name in called}
    # The others have a section of their own.
    assert [
        name
        for name in built_in.keys() - said.keys() - called.keys()
        if not any(all(f"`{word}`" in text for word in (name, *real[name])) for text in PAGES.values())
    ] == []


def test_the_metrics_have_their_labels():
    said = set()
    for name, labels, _ in rows("`agentd_…`", "Labels"):
        said |= {metric := name.strip("`"), *(f"{metric} {label}" for label in spans(labels))}
    assert said == facts("metrics", "agentd_").keys()


def test_the_routes_are_the_servers():
    said = {tuple(name.partition("?")[0].split()) for name in table_naming("GET /health", "Request").names()}
    assert said == {(method, f"/{path}") for path, [method] in facts("http", "route /v1/").items()}


def test_the_http_errors_have_their_statuses():
    real = {code: status for code, [status] in facts("http", "error ").items()}
    said = rows("Status", "`code`")
    assert {code for _, codes, _ in said for code in spans(codes)} == real.keys()
    assert [row for row in said if {real[code] for code in spans(row[1])} != set(row[0].split(", "))] == []


def test_the_entry_point_groups_are_the_loaders():
    assert set(table_naming("agentd.tools", "Group").names()) == {
        one for one in facts("plugins") if " " not in one
    }
