import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from mcp.types import CallToolResult, TextContent

from bot.backends.schemas import portable
from bot.tools.mcp.content import output_of
from rig.objections import to_schemas

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
names = st.sampled_from(["a", "b", "items", "anyOf"])


def containers(inner):
    objects = st.fixed_dictionaries(
        {"type": st.just("object"), "properties": st.dictionaries(names, inner, max_size=2)},
        optional={"required": st.lists(names, max_size=2, unique=True), "additionalProperties": inner},
    )
    arrays = st.fixed_dictionaries(
        {"type": st.sampled_from(["array", ["array", "null"]])},
        optional={"items": inner, "prefixItems": st.lists(inner, min_size=1, max_size=2)},
    )
    combined = st.dictionaries(st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1, max_size=2))
    return objects | arrays | combined


@pytest.mark.slow
@given(containers(st.recursive(st.sampled_from([TEXT, NUMBER, True, {"$ref": "#"}]), containers, max_leaves=6)))
def test_any_schema_becomes_a_valid_one_that_providers_take(schema):
    before = copy.deepcopy(schema)
    offered = portable(schema | {"type": "object"})
    Draft202012Validator.check_schema(offered)
    assert to_schemas([offered]) is None and schema == before


def test_alternatives_keep_all_their_fields_and_are_put_into_words():
    one = {"properties": {"kind": {"const": "id"}, "id": NUMBER}, "required": ["kind", "id"]}
    other = {"properties": {"kind": {"const": "name"}, "name": TEXT}, "required": ["kind", "name"]}
    offered = portable({"oneOf": [one, {"$ref": "#/$defs/other"}], "$defs": {"other": other}})
    kinds = {"anyOf": [{"const": "id"}, {"const": "name"}]}
    assert offered["properties"] == {"kind": kinds, "id": NUMBER, "name": TEXT}
    assert (offered["required"], offered["description"]) == (["kind"], "Give kind and id, or kind and name.")


def test_all_of_needs_what_each_part_needs():
    offered = portable({"allOf": [{"properties": {name: TEXT}, "required": [name]} for name in "ab"]})
    assert offered == {"type": "object", "properties": {"a": TEXT, "b": TEXT}, "required": ["a", "b"]}


def test_a_reference_into_the_roots_alternatives_still_leads_somewhere():
    schema = {"anyOf": [{"properties": {"a": NUMBER}}, {"properties": {"b": {"$ref": "#/anyOf/0/properties/a"}}}]}
    validator = Draft202012Validator(portable(schema))
    assert validator.is_valid({"b": 1}) and not validator.is_valid({"b": "x"})


def test_arrays_under_dependencies_get_items_too():
    schema = {"dependencies": {"a": ["b"], "c": {"properties": {"d": {"type": "array"}}}}}
    assert to_schemas([portable(schema)]) is None and portable(schema)["dependencies"]["a"] == ["b"]


def test_an_ordinary_schema_and_its_data_are_left_alone():
    field = {"type": "object", "default": {"type": "array"}}
    schema = {"type": "object", "properties": {"type": field}, "required": ["type"], "additionalProperties": False}
    assert portable(schema) == schema


@pytest.mark.parametrize(
    ("texts", "structured", "result"),
    [
        (["Found 1."], {"rooms": ["Attic"]}, 'Found 1.\n{"rooms": ["Attic"]}'),
        ([], {"a": 1}, '{"a": 1}'),
        (['{\n"a": 1}'], {"a": 1}, '{\n"a": 1}'),
        (["noon"], {"result": "noon"}, "noon"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ],
)
def test_structured_content_is_added_unless_the_text_repeats_it(texts, structured, result):
    content = [TextContent(type="text", text=text) for text in texts]
    assert output_of(CallToolResult(content=content, structured_content=structured)).text == result
