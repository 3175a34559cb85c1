"""The page on rules, against the policy."""

import tomllib

import pytest

from adapters.policy.rules import RuleSet
from ports.bounds import RuleSpec
from tests.docs.manual import block, rows, spans
from tests.policy.deciding import Project, layer


async def test_each_line_gets_the_verdict_that_is_stated(tmp_path):
    project, rules = Project(tmp_path), tomllib.loads(block("out/release/**", "toml"))["policy"]
    project.write(".env")
    said = {spans(line)[0]: spans(verdict)[0] for line, verdict, _ in rows("Shell line", "Verdict")}
    assert {line: await project.outcome("bash", line, **rules) for line in said} == said


@pytest.mark.parametrize("row", rows("Pattern", "Command"), ids=lambda row: row[1])
def test_each_pattern_matches_as_stated(row):
    """A rule whose example is wrong does not load."""
    [pattern], [command] = map(spans, row[:2])
    for effect, cell in (("allow", row[2]), ("deny", row[3]), ("ask", row[3])):
        example = {{"Matches": "match", "No": "not_match"}[cell]: (command,)}
        RuleSet([layer(**{effect: [RuleSpec(f"bash({pattern})", **example)]})], ["bash"], "/home/ana")
