import pytest

from agentd.api import UsageError
from tests.support.scripts import APIS, MODELS, call, calls

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


@pytest.mark.parametrize("api", APIS)
async def test_a_mismatch_is_explained_and_asked_for_again(rig, api):
    script = [
        calls(call("list_files"), expect='"required":["count"]'),
        "Three.",
        {"expect": "not JSON", "text": '{"count": "3"}'},
        {"expect": "$.count", "text": '{"count": 3}'},
    ]
    result = await rig.run(*script, request={"schema": SCHEMA, "model": MODELS[api]})
    assert (result.status, result.output, result.steps) == ("completed", {"count": 3}, 4)


@pytest.mark.parametrize(
    ("text", "schema", "output"),
    [
        ('Here:\n```json\n{"count": 1}\n```\n', SCHEMA, {"count": 1}),
        ("null", {"type": "null"}, None),
        (" [1]\n", {}, [1]),
    ],
)
async def test_the_answer_is_any_json_value_fenced_or_not(rig, text, schema, output):
    assert (await rig.run(text, request={"schema": schema})).output == output


@pytest.mark.parametrize(
    "text", ["No.", '{"count": NaN}', '```\n{"count": 1}\n```\nor\n```\n{"count": 2}\n```']
)
async def test_an_answer_that_never_fits_fails(rig, text):
    result = await rig.run({"text": text, "repeat": 9}, request={"schema": SCHEMA})
    assert (result.status, result.error.kind, result.steps) == ("failed", "answer_refused", 4)


async def test_a_pattern_that_backtracks_for_ever_is_a_mismatch_and_not_a_hang(rig):
    script = [
        f'"{"a" * 80}!"',
        {"expect": "too long", "text": '"é"'},
        {"expect": "does not match", "text": '"a b"'},
    ]
    assert (await rig.run(*script, request={"schema": {"pattern": "^([a-z]+ ?)*$"}})).output == "a b"


async def test_the_format_does_not_outlast_its_turn(rig):
    async with rig.open('{"count": 1}', {"expect": "no longer applies", "text": "Prose."}) as agent:
        await agent.run(schema=SCHEMA)
        assert (await agent.run()).status == "completed"


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "strng"}, r"not valid JSON Schema at \$.type"),
        ({"pattern": "("}, "not valid JSON Schema"),
        ({"$schema": 7}, "not valid JSON Schema"),
        ({"items": {"$ref": "#/$defs/gone"}}, "gone"),
        ({"$dynamicRef": "#gone"}, "not inside it"),
        ({"$ref": "other.json"}, "nothing is fetched"),
    ],
)
async def test_an_unusable_schema_is_refused_before_anything_is_spent(rig, schema, cause):
    with pytest.raises(UsageError, match=cause):
        await rig.run(request={"schema": schema})
