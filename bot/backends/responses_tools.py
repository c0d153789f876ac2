"""Reads the items of the Responses API that stand for tools which the provider runs."""

from collections.abc import Iterator

from bot.backends.files import from_base64, from_url
from bot.domain.prompts import CallResult, FileLost, FileMade
from bot.domain.text import Json, as_text

_NOT_APPROVED = 'The provider asked for approval, which the bot cannot give. Set require_approval = "never".'
_RESULT_IS_AN_ITEM = ("shell", "local_shell", "apply_patch", "computer", "clock", "program", "tool_search")
_UNINTERESTING = ("type", "sources", "max_output_length", "timeout_ms")


def is_call(item: Json) -> bool:
    return item["type"].endswith("_call") or item["type"] in ("program", "mcp_approval_request")


def is_result(item: Json) -> bool:
    return bool(item["type"].endswith("_output"))


def family_of(item: Json) -> str:
    """Return the tool family, such as `shell`, which a call shares with the item that holds its result."""
    return str(item["type"]).removesuffix("_output").removesuffix("_call")


def holds_its_result(item: Json) -> bool:
    return family_of(item) not in _RESULT_IS_AN_ITEM


def query_of(item: Json) -> str:
    action = item.get("action")
    if isinstance(action, dict):
        details = {name: value for name, value in action.items() if value and name not in _UNINTERESTING}
    else:
        details = {name: item[name] for name in ("code", "queries", "revised_prompt", "operation") if item.get(name)}
    if details.get("queries") == [details.get("query")]:
        del details["queries"]
    for name in ("commands", "queries"):
        if isinstance(details.get(name), list):
            details[name] = "\n".join(map(as_text, details[name]))
    return as_text(item.get("arguments") or item.get("input") or details or None)


def result_of(key: str, item: Json) -> CallResult:
    if item["type"] == "mcp_approval_request":
        return CallResult(key, _NOT_APPROVED, failed=True)
    if error := item.get("error"):
        return CallResult(key, _readable(error), failed=True)
    action = item.get("action")
    found = [action.get("sources") if isinstance(action, dict) else None]
    found += [item.get(name) for name in ("output", "outputs", "results", "tools")]
    if item["type"] != "image_generation_call":
        found.append(item.get("result"))
    failed = item.get("status") in ("failed", "incomplete") or any(map(_bad_exit, _listed(item.get("output"))))
    text = _readable(found)
    if not text and not any(files_of(key, item)):
        text = as_text(item.get("status"))
    return CallResult(key, text, failed)


def files_of(key: str, item: Json) -> Iterator[FileMade | FileLost]:
    if item["type"] == "image_generation_call" and item.get("result"):
        form = item.get("output_format") or "png"
        yield from_base64(key, "image", "image/svg+xml" if form == "svg" else f"image/{form}", item["result"])
    for output in _listed(item.get("outputs")):
        # A picture that is not inline comes later, as a citation of a file in the container.
        if output.get("type") == "image" and as_text(output.get("url")).startswith("data:"):
            yield from_url(key, "plot", output["url"])


def copy_to_send_back(item: Json) -> Json | None:
    """Copy an item without its pictures, which are sent back scaled. Return None if the provider would refuse it."""
    # A picture's item is looked up by its id, and with `store = false` it is not found.
    if item["type"] in ("image_generation_call", "mcp_approval_request"):
        return None
    if not item.get("outputs"):
        return item
    return item | {"outputs": [output for output in _listed(item["outputs"]) if output.get("type") != "image"]}


def _listed(value: object) -> list[Json]:
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _bad_exit(output: Json) -> str:
    outcome = output.get("outcome") or {}
    if outcome.get("type") == "timeout":
        return "Timed out."
    return f"Exit code {outcome['exit_code']}." if outcome.get("exit_code") else ""


def _readable(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(filter(None, map(_readable, value)))
    if not isinstance(value, dict):
        text = as_text(value)
        return "" if text.startswith("data:") else text
    names = ("message", "name", "filename", "title", "url", "snippet", "logs", "text", "stdout", "stderr", "content")
    known = [value[name] for name in names if name in value]
    if not known and "image" not in as_text(value.get("type")):
        return as_text(value)
    return _readable([*known, _bad_exit(value)])
