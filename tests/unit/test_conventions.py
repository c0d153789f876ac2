"""The conventions that hold for every module of the package."""

import ast
from pathlib import Path

import grimp
import pytest

import bot

PACKAGE = Path(bot.__file__).parent


def test_no_two_modules_import_each_other():
    """An import inside a function, or for type checking only, counts too."""
    graph = grimp.build_graph("bot", cache_dir=None)
    imports = {(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)}
    assert imports
    assert sorted((module, other) for module, other in imports if module < other and (other, module) in imports) == []


@pytest.mark.slow
def test_every_module_has_a_docstring():
    paths = sorted(PACKAGE.rglob("*.py"))
    assert paths
    assert [
        str(path.relative_to(PACKAGE)) for path in paths if not ast.get_docstring(ast.parse(path.read_bytes()))
    ] == []
