"""Lists the bot's environment variables, and finds the variable that a misspelled name was meant to be."""

import re
import unicodedata
from difflib import get_close_matches

from bot.config.settings import Settings
from bot.config.vendors import AGENT_VARIABLES

NAMES = (*(name.upper() for name in Settings.model_fields), *AGENT_VARIABLES)

# These restrict use, spending or the keeping of data.
LIMITS = (
    "ALLOWED_GUILDS",
    "ALLOW_DMS",
    "TURNS_PER_MINUTE",
    "MAX_MEMBER_TOKENS",
    "MAX_SERVER_TOKENS",
    "MAX_MONTHLY_DOLLARS",
    "TOOLS",
    "TOOL_TIMEOUT",
    "APPROVAL_TIMEOUT",
    "RETENTION_DAYS",
    "DATABASE_KEY",
    "CATCH_UP_MINUTES",
    "CONTEXT_MESSAGES",
    "DISCORD_REQUESTS_PER_SECOND",
)

# No rule can find these: most names with a word left out, such as MAX_TOKENS, are other programs'.
_SHORT_FORMS = {
    "MEMBER_TOKENS": "MAX_MEMBER_TOKENS",
    "SERVER_TOKENS": "MAX_SERVER_TOKENS",
    "MONTHLY_DOLLARS": "MAX_MONTHLY_DOLLARS",
    "RETENTION": "RETENTION_DAYS",
    "CATCH_UP": "CATCH_UP_MINUTES",
    "DB_KEY": "DATABASE_KEY",
    "BOT_TOKEN": "DISCORD_TOKEN",
    "OPENAI_KEY": "OPENAI_API_KEY",
    "OPENAI_API_BASE": "OPENAI_BASE_URL",
    "OPENAI_VISION": "VISION",
    "ANTHROPIC_KEY": "ANTHROPIC_API_KEY",
}
_UNITS = {"MS", "SEC", "SECS", "SECONDS", "MIN", "MINS", "MINUTE", "MINUTES", "HOURS", "DAY", "DAYS", "PERIOD"}
_SYNONYMS = (
    {"ALLOW", "ALLOWED", "ALLOWLIST", "WHITELIST", "WHITELISTED", "PERMITTED", "AUTHORIZED"},
    {"GUILD", "GUILDS", "SERVER", "SERVERS"},
    {"MEMBER", "USERS"},
    {"MAX", "MAXIMUM", "LIMIT"},
    {"DOLLARS", "USD", "SPEND", "SPENDING", "COST", "BUDGET"},
    _UNITS,
)

# Words that can be added without making a name another program's. A name of one word bears fewer.
_LABELS = {"THREADWISE", "BOT", "ALLOWED", "ENABLED"}
_FILLERS = {"DISCORD", "MY", "ENV", "ID", "IDS", "LIST", "MAX", "LIMIT", "PER", "DAILY", "DATA", *_LABELS, *_UNITS}

# Just above the likeness of POOL_TIMEOUT to TOOL_TIMEOUT.
_LIKENESS = 0.92


def closest_variable(name: str) -> str | None:
    """Return the bot's variable that this name is, or is close to."""
    words = _words(name)
    if known := _SHORT_FORMS.get("_".join(words)):
        return known
    spellings = {known.replace("_", ""): known for known in NAMES}
    letters = "".join(words).removeprefix("THREADWISE")
    if close := get_close_matches(letters, spellings, n=1, cutoff=_LIKENESS):
        return spellings[close[0]]
    return next((known for known in NAMES if _says_the_same(words, _words(known))), None)


def _words(name: str) -> list[str]:
    return re.findall("[A-Z]+", unicodedata.normalize("NFKD", name).upper())


def _says_the_same(words: list[str], known_words: list[str]) -> bool:
    if not all(any(_stands_for(word, known) for word in words) for known in known_words):
        return False
    fillers = _FILLERS if len(known_words) > 1 else _LABELS
    return all(any(_stands_for(word, known) for known in known_words) for word in set(words) - fillers)


def _stands_for(word: str, known: str) -> bool:
    synonyms = next((group for group in _SYNONYMS if known in group), {known})
    return any(_is_typo(word, synonym) for synonym in synonyms)


def _is_typo(word: str, known: str) -> bool:
    """Tell whether two words differ by at most one letter added, dropped, changed or moved.

    The first letter must agree, since another first letter usually makes another word.
    """
    return word[0] == known[0] and bool(_shortenings(word) & _shortenings(known))


def _shortenings(word: str) -> set[str]:
    return {word[:index] + word[index + 1 :] for index in range(len(word) + 1)}
