import copy

import pytest

from adapters.models.schemas import portable_schema
from adapters.models.wire_json import Unusable

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def test_an_ordinary_schema_is_unchanged():
    schema = {"type": "object", "properties": {"a": TEXT}, "required": ["a"], "additionalProperties": False}
    assert portable_schema({"$schema": "draft", **schema}) == schema


def test_an_empty_schema_is_an_object():
    assert portable_schema({}) == {"type": "object", "properties": {}}


def test_arrays_get_items_at_every_depth_but_data_is_left_alone():
    def schema(**items):
        array = {"type": "array", **items}
        properties = {
            "$schema": {"type": ["array", "null"], **items},
            "items": {"anyOf": [{"type": "array", "items": array}], "default": {"type": "array"}},
        }
        return {"type": "object", "properties": properties, "$defs": {"list": array}}

    original = schema()
    assert portable_schema(original) == schema(items={})
    assert original == schema()


@pytest.mark.parametrize(
    ("union", "required"), [("anyOf", ["k"]), ("oneOf", ["k"]), ("allOf", ["k", "a", "b"])]
)
def test_a_root_union_is_flattened(union, required):
    branches = [{"properties": {"k": TEXT, "a": TEXT}, "required": ["k", "a"]}, {"$ref": "#/$defs/b"}]
    definitions = {"b": {"properties": {"k": TEXT, "b": NUMBER}, "required": ["k", "b"]}}
    assert portable_schema({union: copy.deepcopy(branches), "$defs": definitions}) == {
        "type": "object",
        "properties": {"k": TEXT, "a": TEXT, "b": NUMBER},
        "required": required,
        "$defs": definitions,
    }


def test_a_property_that_differs_between_branches_keeps_both_forms():
    schema = {"anyOf": [{"properties": {"a": TEXT}}, {"properties": {"a": NUMBER}}, {"type": "null"}]}
    assert portable_schema(schema)["properties"] == {"a": {"anyOf": [TEXT, NUMBER]}}


def test_a_schema_that_refers_to_itself_ends():
    assert portable_schema({"allOf": [{"$ref": "#"}], "properties": {"a": TEXT}})["properties"] == {"a": TEXT}


@pytest.mark.parametrize(
    "schema", [TEXT, {"anyOf": [TEXT]}, {"$ref": "#/nowhere"}, {"$ref": "other.json"}, {"properties": 3}]
)
def test_an_impossible_schema_is_refused(schema):
    with pytest.raises(Unusable):
        portable_schema(schema)
