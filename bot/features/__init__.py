"""This package holds the features, one in each folder. `app.FEATURES` lists them, and none imports another.

A feature is a subclass of `Feature` or `DiscordFeature` that is constructed with a `Host`.
"""

from contextlib import AsyncExitStack
from dataclasses import dataclass

from bot.backends.client import Backends
from bot.config.load import Config
from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.parsing.parser import Parser
from bot.store.database import Database


@dataclass(frozen=True)
class Host:
    """Gives a feature the running parts of the bot to build on."""

    core: Core
    config: Config
    db: Database
    backends: Backends
    parser: Parser
    tasks: Tasks  # which are cancelled before the database is closed
    cleanup: AsyncExitStack  # which is closed when the bot stops
