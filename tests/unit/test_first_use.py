"""What is not switched on costs nothing: a starting bot does not import it."""

import subprocess
import sys

import pytest

ON_FIRST_USE = {
    "bot.backends.anthropic",
    "bot.backends.ag_ui.dialect",
    "bot.features.knowledge.sources.crawl",
    "bot.features.knowledge.sources.folders",
    "bot.parsing.latex.formulas",
    "bot.tools.calculator.parser",
    *("asyncpg", "matplotlib", "mcp", "numpy", "PIL", "prometheus_client"),
}


@pytest.mark.slow
def test_a_starting_bot_imports_nothing_that_only_some_bots_need():
    code = "import sys, bot.app; bot.app.feature_classes(); print(*sys.modules)"
    imported = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "bot.features.knowledge" in imported and imported & ON_FIRST_USE == set()
