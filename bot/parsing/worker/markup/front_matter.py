"""Takes the front matter off a Markdown file.

Only plain values at its top level matter here. They are read line by line, so that one mistake in the YAML or TOML
does not cost the page its title.
"""

import re

_FRONT_MATTER = re.compile(
    r"\A\s*+(?P<mark>---|\+\+\+)[ \t]*\n(?:#.*\n|\n)*+"
    r"(?P<fields>[\w-]+ *[:=].*\n(?:.*\n){0,1000}?)?(?P=mark)[ \t]*(?:\n|\Z)"
)
_FIELD = re.compile(r"^(?P<name>[\w-]+) *[:=](?: *[>|][+-]?$)?(?P<value>.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_QUOTED = re.compile(r"""\"(?P<double>(?:[^"\\]|\\.)*)"|'(?P<single>(?:[^']|'')*)'""")


def split(text: str) -> tuple[dict[str, str], str]:
    """Return the front matter's fields, and the text below it."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    fields = _FIELD.finditer(found["fields"] or "")
    return {field["name"]: _value(field["value"]) for field in fields}, text[found.end() :]


def _value(written: str) -> str:
    written = " ".join(written.split())
    if quoted := _QUOTED.match(written):
        return re.sub(r"\\(.)", r"\1", quoted["double"] or "") or (quoted["single"] or "").replace("''", "'")
    return written.partition(" #")[0]
