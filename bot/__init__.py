"""Threadwise is a Discord bot that puts AI agents in threads.

The names below are its whole public API, for owners who write their own tools. Every submodule is internal.
"""

from bot.domain.calls import File
from bot.domain.errors import ToolError
from bot.domain.tools import Output, TurnContext

__all__ = ["File", "Output", "ToolError", "TurnContext"]
