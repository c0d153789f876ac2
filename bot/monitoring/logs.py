"""Sets up logging as text or JSON, with secrets masked and with the ids of the current conversation and turn."""

import json
import logging

from bot.core.live import current_ids
from bot.core.masking import Masker
from bot.domain.text import iso_time


class LineFormatter(logging.Formatter):
    """Formats a log record as text or as JSON, and masks the secrets in it."""

    def __init__(self, masker: Masker, *, as_json: bool) -> None:
        super().__init__()
        self._masker = masker
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        text = self._masker.mask(super().format(record))
        when = iso_time(record.created)
        ids = dict(zip(("conversation", "turn"), map(str, current_ids.get() or ()), strict=False))
        if self._as_json:
            return json.dumps({"time": when, "level": record.levelname, "logger": record.name, "message": text} | ids)
        return " ".join([when, f"{record.levelname:<7}", *(f"{name}={value}" for name, value in ids.items()), text])


def configure_logs(masker: Masker, level: str, *, as_json: bool = False) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(masker, as_json=as_json))
    # Libraries stay at warnings: below that, they log addresses with tokens in them, and members' text.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    logging.getLogger("bot").setLevel(level.upper())
    logging.getLogger("discord.client").addFilter(lambda record: "voice will NOT" not in str(record.msg))
    logging.getLogger("discord.shard").addFilter(_without_network_traceback)
    for transport in ("sse", "stdio", "streamable_http"):
        logging.getLogger(f"mcp.client.{transport}").addFilter(_without_traceback)


def _without_network_traceback(record: logging.LogRecord) -> bool:
    """Drop the traceback of a lost connection, which is no bug: discord.py reconnects."""
    if record.exc_info and isinstance(record.exc_info[1], OSError):
        _without_traceback(record)
    return True


def _without_traceback(record: logging.LogRecord) -> bool:
    """Keep only the kind of an error that the other end has caused. Its text may quote what that end has sent."""
    if record.exc_info:
        record.msg = f"{record.getMessage()} ({type(record.exc_info[1]).__name__})"
        record.args = ()
        record.exc_info = None
    return True
