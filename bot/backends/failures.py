"""Turns the many shapes of providers' errors into sentences that name the cause."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from bot.domain.errors import ContextOverflow, ProviderError
from bot.domain.text import as_text, one_line

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|maximum context|(prompt|input|request) (is )?too (long|large)"
    r"|too many (input )?tokens|input token count|reduce the length|maximum (prompt|model) length|request_too_large",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(
    r"(not support|n't support|unsupported|no endpoints found that support|not enabled).{0,40}(tool|function)"
    r"|(tool|function).{0,80}(not supported|unsupported|not enabled|not permitted|requires --)",
    re.IGNORECASE,
)
_PASSING = re.compile(r"overloaded|rate_limit|server_error|api_error|unavailable|\"code\": ?\"?(429|5\d\d)")


def http_failure(provider: str, status: int, body: str, retry_after: str | None) -> ProviderError:
    said = _message(body)
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(body)):
        return ContextOverflow(f"The request was too long for the model: {said}")
    if status == 401:
        return ProviderError(f"{provider} refused the API key (HTTP 401). The bot's owner should check it. {said}")
    if status != 429 and _NO_TOOLS.search(said):
        setting = (
            'kind = "openai-responses" for its provider'
            if re.search(r"reasoning|responses", said, re.IGNORECASE)
            else "tools = [] for this agent (TOOLS=none without a config file)"
        )
        return ProviderError(f"This model does not accept tools. The bot's owner can set `{setting}`. {said}")
    cause = {403: "refused access with this API key", 404: "does not know this model or address", 429: "is busy"}
    return ProviderError(
        f"{provider} {cause.get(status, 'answered with an error')} (HTTP {status}). {said}".strip(),
        transient=(status in (408, 429) or status >= 500) and "insufficient_quota" not in body,
        retry_after=_seconds(retry_after),
    )


def stream_failure(error: object) -> ProviderError:
    """For an error that arrives inside a response with status 200."""
    whole, text = as_text(error), f"The provider reported an error: {_message(error) or 'it gave no reason.'}"
    if _OVERFLOW.search(whole):
        return ContextOverflow(text)
    return ProviderError(text, transient=bool(_PASSING.search(whole)))


def _message(error: object) -> str:
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    while True:
        if isinstance(error, list) and error:
            error = error[0]
        elif isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
            error = error["message"] if isinstance(inner, str | bool) and error.get("message") else inner
        else:
            text = as_text(error)
            return "" if text.lstrip().startswith("<") else one_line(text, 400)  # a proxy's HTML says nothing


def _seconds(retry_after: str | None) -> float | None:
    if retry_after:
        with suppress(ValueError):
            return float(retry_after)
        with suppress(ValueError):
            return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return None
