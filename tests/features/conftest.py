"""Each folder here tests the feature of its name, and is left out once that feature has been removed."""

from pathlib import Path

from bot.app import FEATURES

_IN_USE = {name.partition(":")[0].rpartition(".")[2] for name in FEATURES}
collect_ignore = [path.name for path in Path(__file__).parent.iterdir() if path.is_dir() and path.name not in _IN_USE]
