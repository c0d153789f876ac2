"""Describes the ways in which an MCP server can fail."""

from bot.domain.errors import ThreadwiseError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase
from bot.domain.text import one_line


class McpFailure(ThreadwiseError):
    """Reports that a request to an MCP server failed.

    `phrase` is the bot's own account, which staff may read. `words` are the server's, which may repeat a member's.
    """

    def __init__(self, cause: Phrase, words: str = "", *, fault: Fault | None = None, status: int = 0) -> None:
        super().__init__(cause)
        self.words = one_line(words, 300)
        self.fault = fault  # set if any other request would fail too
        self.status = status  # of HTTP, if that is how it failed

    def __str__(self) -> str:
        return f"{self.phrase} ({self.words})" if self.words else str(self.phrase)


class SessionEnded(McpFailure):
    """Reports that the server no longer knows the bot's session. The request was not run, so it can be made again."""
