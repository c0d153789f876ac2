"""What owners' tools may import, and what the package itself imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import Annotated

import pytest

import bot
from bot import File, Output, ToolError, TurnContext
from bot.domain.members import Member
from bot.tools.functions import function_tool

ROOT = Path(bot.__file__).parent.parent
CONTEXT = TurnContext(Member(1, "alice"), "agent", "model", 2, 3, 4)


def test_the_public_names_are_the_documented_ones():
    assert sorted(bot.__all__) == ["File", "Output", "ToolError", "TurnContext"]
    assert Output("text", (File("a.txt", "text/plain", b"a"),)).files[0].data == b"a" and str(ToolError("{a}")) == "{a}"


@pytest.mark.parametrize("hint", [TurnContext, "TurnContext", TurnContext | None, Annotated[TurnContext, "who"]])
async def test_the_context_is_passed_by_its_annotation_and_is_no_argument_of_the_models(hint):
    def greet(where, word: str) -> str:
        return f"{word}, {where.asker.name} in {where.thread_id}"

    greet.__annotations__["where"] = hint
    tool = function_tool(greet)
    assert list(tool.schema["properties"]) == ["word"]
    assert (await tool.run({"word": "Hello"}, CONTEXT)).text == "Hello, alice in 4"
    with pytest.raises(bot.ToolError, match="where"):
        await tool.run({"word": "Hello", "where": {"asker": "bob"}}, CONTEXT)


@pytest.mark.slow
def test_every_imported_package_is_declared():
    def normal(name):
        return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [wanted for name, extra in project["optional-dependencies"].items() if name != "dev" for wanted in extra]
    declared = set(map(normal, project["dependencies"] + extras))
    imported = set()
    for node in (node for path in (ROOT / "bot").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.partition(".")[0])
    installed = packages_distributions()
    outside = imported - sys.stdlib_module_names - {"bot"}
    assert [name for name in outside if declared.isdisjoint(map(normal, [name, *installed.get(name, ())]))] == []
