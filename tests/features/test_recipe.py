"""The feature that docs/architecture.md gives as its example works as it is printed."""

import re
from pathlib import Path

import pytest

from bot import app
from rig.config import configure
from rig.script import Say, Tool

ARCHITECTURE = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.mark.embedded
async def test_the_example_feature_adds_its_tool_and_its_command(stage, tmp_path, monkeypatch):
    example = re.search(r"```python\n(# bot/features/dice.*?)```", ARCHITECTURE.read_text(), re.DOTALL)[1]
    (tmp_path / "dice.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(app, "FEATURES", (*app.FEATURES, "dice:DiceFeature"))
    configure(stage)
    await stage.start()
    assert re.fullmatch(r"You rolled a [1-6]\.", stage.answer(await stage.slash(stage.alice, stage.general, "roll")))
    stage.backend.will(Tool("roll_die", "{}"), Say("Rolled."))
    await stage.sees(await stage.opened("roll for me"), "Rolled.")
    assert re.fullmatch("[1-6]", stage.backend.requests[-1].body["messages"][-1]["content"])
