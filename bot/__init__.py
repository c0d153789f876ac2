"""Threadwise: AI agents in Discord threads. These names are its public API, for owners who write their own tools."""

from bot.domain.calls import File
from bot.domain.errors import ToolError
from bot.domain.tools import Output, TurnContext

__all__ = ["File", "Output", "ToolError", "TurnContext"]
