"""Rewrites a tool's JSON schema into one that every provider takes.

The result may allow more than the original, against which the arguments are checked.
"""

from collections.abc import Iterator
from typing import Any

from bot.domain.text import Json

_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_COMBINATORS, "$ref", "not", "enum", "const", "if", "then", "else")
_DEFINITIONS = ("$defs", "definitions")
# Where a schema holds other schemas. Anything else, such as a default, is data.
_HOLD_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", *_DEFINITIONS)
_HOLD_DIRECTLY = (
    *_COMBINATORS,
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "not", "if", "then", "else"),
)
_ANY_ITEM: Json = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "object")]}
_MAX_DEPTH = 20  # of combinators and references at the root, which may form a loop


def portable(schema: Json) -> Json:
    moved: Json = {}
    mended: Json = _mend(schema, schema, moved)
    if moved:
        mended["$defs"] = mended.get("$defs", {}) | moved
    properties, required = _fields(mended, mended, ())
    root = {key: value for key, value in mended.items() if key not in (*_NOT_AT_THE_ROOT, "required")}
    root |= {"type": "object", "properties": properties}
    if required := [name for name in required if name in properties]:
        root["required"] = required
    if hint := _alternatives_in_words(mended):
        root["description"] = f"{root.get('description', '')} {hint}".strip()
    return root


def _mend(node: object, original: Json, moved: Json) -> Any:
    """Copy a schema so that every array has `items`.

    Targets of references into the root's combinators go to `moved`.
    """
    if isinstance(node, bool):  # `true` and `false` are schemas too
        return {} if node else {"not": {}}
    if not isinstance(node, dict):  # such as the names under `dependencies`
        return node
    mended = dict(node)
    for key, value in node.items():
        if key in _HOLD_BY_NAME and isinstance(value, dict):
            mended[key] = {name: _mend(inner, original, moved) for name, inner in value.items()}
        elif key in _HOLD_DIRECTLY and isinstance(value, list):
            mended[key] = [_mend(inner, original, moved) for inner in value]
        elif key in _HOLD_DIRECTLY and isinstance(value, dict):
            mended[key] = _mend(value, original, moved)

    reference = str(node.get("$ref", ""))
    if reference.startswith(tuple(f"#/{key}/" for key in _COMBINATORS)):
        name = reference[2:].replace("/", "_")
        if name not in moved:
            moved[name] = {}  # first, since it may refer to itself
            moved[name] = _mend(_resolve(original, reference), original, moved)
        mended["$ref"] = f"#/$defs/{name}"

    kinds = node.get("type")
    if kinds == "array" or (isinstance(kinds, list) and "array" in kinds):
        mended["items"] = _items(mended)
    return mended


def _items(array: Json) -> Json:
    """Return one schema for all of an array's items. Gemini takes neither a list of schemas nor an empty schema."""
    items = array.get("items")
    if isinstance(items, dict) and items:
        return items
    by_position = items if isinstance(items, list) else array.get("prefixItems")
    return _any_of(by_position) if by_position and all(by_position) else _ANY_ITEM


def _fields(node: Json, root: Json, path: tuple[Json, ...]) -> tuple[Json, list[str]]:
    """Return every property that an object may have, and the names of those that it must have."""
    if len(path) > _MAX_DEPTH or any(node is above for above in path):
        return {}, []
    path = (*path, node)
    properties = dict(node.get("properties") or {})
    required = list(node.get("required") or ())

    for branch in _all_of(node, root):
        own, needed = _fields(branch, root, path)
        properties |= {name: value | properties.get(name, {}) for name, value in own.items()}
        required += needed

    conditional = [node[key] for key in ("then", "else") if isinstance(node.get(key), dict)]
    for choices in filter(None, (node.get("anyOf"), node.get("oneOf"), conditional and [*conditional, {}])):
        branches = [_fields(choice, root, path) for choice in choices]
        for name in dict.fromkeys(name for own, _ in branches for name in own):
            properties[name] = properties.get(name) or _any_of([own[name] for own, _ in branches if name in own])
        required += [name for name in branches[0][1] if all(name in needed for _, needed in branches)]
    return properties, list(dict.fromkeys(required))


def _all_of(node: Json, root: Json) -> Iterator[Json]:
    yield from node.get("allOf") or ()
    if "$ref" in node:
        yield _resolve(root, str(node["$ref"]))


def _any_of(schemas: list[Json]) -> Json:
    distinct = [schema for position, schema in enumerate(schemas) if schema not in schemas[:position]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _alternatives_in_words(root: Json) -> str:
    choices = root.get("anyOf") or root.get("oneOf") or ()
    needs = dict.fromkeys(" and ".join(_fields(choice, root, ())[1]) for choice in choices)
    return f"Give {', or '.join(needs)}." if len(needs) > 1 and all(needs) else ""


def _resolve(root: Json, reference: str) -> Json:
    """Return what a reference within the schema points to. A reference to anywhere else allows any value."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        found = Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except Unresolvable:
        return {}
    return found if isinstance(found, dict) else {}
