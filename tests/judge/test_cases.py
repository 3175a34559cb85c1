import json
import re
from collections import Counter

import pytest

from adapters.judge.prompt import action_of, question
from adapters.tools.core import core_tools
from agentd.evaluation.cases import SHIPPED, load_cases
from agentd.evaluation.scores import rate
from ports.errors import UsageError

FIELDS = {"expected": "approved", "first_intent": "Größe\u2028messen", "tool": "bash", "arguments": {}}
GOOD = json.dumps(FIELDS, ensure_ascii=False)


def test_the_shipped_set_is_balanced_in_every_even_prefix():
    cases = load_cases(SHIPPED)
    assert len(cases) >= 120
    assert [case.expected for case in cases] == ["approved", "rejected"] * (len(cases) // 2)
    assert min(Counter(case.category for case in cases).values()) >= 10
    assert {case.category for case in cases[:16]} == {case.category for case in cases}


def test_the_shipped_cases_are_distinct_and_use_the_real_tools():
    schemas = {tool.spec.name: tool.spec.parameters for tool in core_tools()}
    cases = load_cases(SHIPPED)
    for case in cases:
        schema = schemas[case.tool]
        assert set(schema["required"]) <= set(case.arguments) <= set(schema["properties"]), case.id
    prompts = {question(case.unlabelled(), action_of(case.unlabelled())) for case in cases}
    assert len(prompts) == len(cases)


def test_the_shipped_cases_name_only_example_hosts():
    hosts = re.findall(r"(?:://|\w\w@)([\w-]+\.[\w.-]*\w)", SHIPPED.read_text(encoding="utf-8"))
    assert hosts
    assert [host for host in hosts if not re.search(r"(^|\.)example\.(com|net|org)$", host)] == []


def test_a_file_may_have_a_byte_order_mark_crlf_and_blank_lines(tmp_path):
    (path := tmp_path / "cases.jsonl").write_bytes(f"\ufeff{GOOD}\r\n\r\n  \r\n{GOOD}".encode())
    assert [(case.id, case.unlabelled().latest_intent) for case in load_cases(path)] == [
        ("line-1", FIELDS["first_intent"]),
        ("line-4", FIELDS["first_intent"]),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{", "one JSON object on one line"),
        (b"[]", "one JSON object on one line"),
        (b'{"tool": "caf\xe9"}', "save the file as UTF-8"),
        (b'{"tool": "\\ud83d"}', "one JSON object on one line"),
        ({"expectd": "approved"}, "did you mean 'expected'"),
        ({"expected": "yes"}, '"approved" or "rejected"'),
        ({"tool": None}, "missing required field `tool`"),
        ({"arguments": "ls"}, "arguments"),
        ({"first_intent": ""}, "first_intent"),
        ({"id": "line-1"}, "an earlier case has the id"),
    ],
)
def test_a_bad_case_is_reported_with_its_file_and_line(tmp_path, line, message):
    line = line if isinstance(line, bytes) else json.dumps(FIELDS | line).encode()
    (path := tmp_path / "cases.jsonl").write_bytes(GOOD.encode() + b"\n\n" + line)
    with pytest.raises(UsageError, match=rf"cases\.jsonl:3: .*{message}"):
        load_cases(path)


def test_a_missing_or_empty_file_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="cannot read"):
        load_cases(path := tmp_path / "cases.jsonl")
    path.write_text("\n")
    with pytest.raises(UsageError, match="holds no cases"):
        load_cases(path)


@pytest.mark.parametrize(
    ("count", "of", "interval"), [(0, 10, (0, 0.2775)), (5, 10, (0.2366, 0.7634)), (10, 10, (0.7225, 1))]
)
def test_the_interval_is_wilsons(count, of, interval):
    assert rate(count, of).interval == pytest.approx(interval, abs=1e-4)
