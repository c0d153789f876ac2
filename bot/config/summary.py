"""Describes the limits in force in one line for the log, so that an owner can see whether a setting took effect."""

from bot.config.load import Config
from bot.config.names import LIMITS
from bot.config.settings import DEFAULT_MEMBER_TOKENS


def limits_in_force(config: Config) -> str:
    """Return every limit as NAME=value. TOOLS lists the tools of all agents, and the database's key is never shown."""
    settings = config.settings
    values = {name.upper(): value for name, value in settings}
    values["TOOLS"] = tuple(sorted({tool for agent in config.agents.values() for tool in agent.tools})) or "none"
    values["DATABASE_KEY"] = "set" if settings.database_key else None
    if settings.max_member_tokens is None:
        values["MAX_MEMBER_TOKENS"] = f"{DEFAULT_MEMBER_TOKENS} (on models that are not free)"
    return "; ".join(f"{name}={_shown(values[name])}" for name in LIMITS)


def _shown(value: object) -> str:
    if value is None or value == ():
        return "unset"
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower().removesuffix(".0")
