"""Turns the many shapes of providers' errors into sentences that name the cause."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from bot.domain import clock
from bot.domain.accounts import without_account
from bot.domain.errors import ContextOverflow, ProviderError, RequestRefused, ToolsRefused
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase, sentences, verbatim
from bot.domain.text import as_text


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# An overflow in other words is still survived, at the cost of a few requests: see core/turn/rounds.py.
_OVERFLOW = _any_of(
    r"context[ _](length|window|size|limit|overflow|shift)",
    r"maximum (context|(prompt|model|input) (length|tokens))",
    r"(prompt|input|request|conversation|messages?)[ _](is |are )?too[ _](long|large)",
    r"too (many (input |prompt )?tokens|large for model)",
    r"(input|prompt) token count",
    r"(input|prompt)( length| tokens)? exceeds?",
    r"range of input length",
    r"exceeded model token limit",
    r"reduce the length",
    r"`inputs` tokens \+ `max_new_tokens`",
)
_OVER_A_RATE_FOR_GOOD = _any_of(r"request too large")  # one request exceeds what a minute allows
_OUTPUT_LIMIT = _any_of(r"max_(output_|completion_|new_)?tokens", r"maxOutputTokens")
_TOO_HIGH = _any_of(r"too (large|high|big)", r"maximum", r"at most", r"less than", r"exceed", r"range", r"<=|>")
_MUST_BE_LOWER = _any_of(r"tokens\W{0,3}(must|should) be (less|<|at most|between|in)")
_WINDOW = _any_of(r"context (?:length|window|size|limit)\D{1,20}(?:\d+ \+ \d+ > )?(\d{3,9})")
_ROOM_FOR_OUTPUT = _any_of(
    r"(\d{1,9}) (?:output tokens|(?:tokens )?(?:in|for) the (?:completion|output))",
    r"tokens\W{0,3}is too large: (\d{1,9})",
    r"\d \+ (\d{1,9}) >",
)
_NO_CREDIT = _any_of(
    r"insufficient[ _](quota|balance|credits?|funds)",
    r"credit balance",
    r"(out of|used all available|no) credits",
    r"exceeded_current_quota|billing_(hard_limit|not_active|error)|spend(ing)?[ _]limit|arrearage|余额不足",
)
_BAD_KEY = _any_of(  # with status 400 or 403, which otherwise concern the request
    r"\bapi[ _-]?key\b[^.]{0,30}\b(invalid|not valid|expired|revoked|disabled|suspended|blocked|leaked)",
    r"(invalid|incorrect|missing)[ _](x-)?api[ _-]?key|api_key_invalid",
    r"not authenticated|authentication[ _](error|fail)",
)
_TOOL_USE = r"(tools|tool[ _](use|calling|calls)|function[ _]calling|functions)"
_NO_TOOLS = _any_of(
    rf"(not support|n't support|no endpoints found that support)( the)?\W{{1,2}}{_TOOL_USE}(?![.\[]\w| of type| with)",
    r"(unsupported|unrecognized|unknown) (parameter|field|request argument supplied)\W{1,3}tools(?![.\[]\w)",
    rf"(?<![\w.]){_TOOL_USE}\W?( param\w*| with reasoning\w*)?( is| are)? (not supported|unsupported|not enabled)",
    r"tool.{0,40}requires --",
)
_ABOUT_A_TOOLS_DEFINITION = _any_of(r"\btools[.\[]\d", r"input_schema", r"schema for function")
_PICTURES = _any_of(r"image(?!_generation)", r"\bvision", r"multi-?modal", r"mmproj")
_PART_OF_A_HISTORY = _any_of(r"\b(item|container|file)\b")
_BUSY = _any_of(r"overloaded|rate_limit|unavailable|timeout_error", r"\b(429|50[2-9]|5[1-9]\d)\b")
_PASSING = _any_of(r"server_error|api_error", r"\b500\b")
_RETRIED = (408, 409, 429)  # and every 5xx, as in OpenAI's and Anthropic's own clients
_SMALLEST_PROMPT = 500  # tokens
_LONGEST_QUOTE = 330  # characters

_OUT_OF_CREDIT = Phrase("The account at {provider} has run out of credit.")
_KEY_REFUSED = Phrase("{provider} refused the API key (HTTP {status}).")
_ERROR = Phrase("{provider} answered with an error (HTTP {status}).")
_IS_BUSY = Phrase("{provider} is busy (HTTP {status}).")
_UNKNOWN = Phrase("{provider} does not know this model or address (HTTP {status}).")
_REFUSED = Phrase("{provider} refused the request (HTTP {status}).")
_REDIRECTS = Phrase(
    "{provider} redirects to another address, so check `base_url` down to a final slash (HTTP {status})."
)
_NEEDS_NO_TOOLS = Phrase(
    "This model does not accept tools. "
    "The bot's owner can set `tools = []` for this agent (`TOOLS=none` without a config file)."
)
_NEEDS_RESPONSES = Phrase(
    'This model does not accept tools. The bot\'s owner can set `kind = "openai-responses"` for its provider.'
)


@dataclass(frozen=True)
class _ErrorBody:
    """Holds the message and the codes of a provider's error.

    Any echo of the request is left out, because an echo may hold any words at all and so match the wrong cause.
    """

    words: str
    codes: str

    def matches(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.words} {self.codes}"))

    @property
    def quote(self) -> str:
        """Returns the words that members may read, which name neither the owner's account nor a piece of a key."""
        words = without_account(re.sub(r"[A-Za-z0-9+/]{200,}=*", "…", self.words or self.codes))
        if len(words) <= _LONGEST_QUOTE:
            return words
        # Half a secret would not be masked, so the cut falls between words.
        return re.sub(r"[!-~]*$", "", words[:_LONGEST_QUOTE]) + "…"

    def after(self, said: Phrase) -> Phrase:
        """Returns the bot's own sentence, followed by the quote if there is one."""
        return sentences(said, verbatim(self.quote)) if self.quote else said


def http_failure(provider: str, status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    """Return the error for a response with a failing status. The names in `headers` must be in lower case."""
    error = _sorted_by_cause(provider, status, _error_body(body))
    error.transient = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), error.transient)
    error.retry_after = _seconds_to_wait(headers)
    error.status = status
    return error


def stream_failure(error: object) -> ProviderError:
    """Return the error for a failure that arrives inside a response with status 200."""
    error_body = _error_body(error)
    text = Phrase("The provider reported an error: it gave no reason.")
    if error_body.quote:
        text = Phrase("The provider reported an error: {quote}", {"quote": error_body.quote})
    if error_body.matches(_NO_CREDIT):
        return _no_credit(Phrase("The account at the provider has run out of credit."), error_body)
    is_rate_limit = "rate_limit" in error_body.codes or "429" in error_body.codes
    if not is_rate_limit:
        known = _about_the_request(error_body)
        if known is not None:
            return known
    if _BUSY.search(error_body.codes) or "overloaded" in error_body.words.lower():
        return ProviderError(text, transient=True, fault=Fault.BUSY if is_rate_limit else Fault.DOWN)
    transient = bool(_PASSING.search(error_body.codes))
    return RequestRefused(text, about_pictures=error_body.matches(_PICTURES), transient=transient)


def with_quote(said: Phrase, error: object) -> Phrase:
    """Return a sentence followed by the words of an error in any shape, as members may read them."""
    quote = _error_body(error).quote
    return sentences(said, verbatim(quote) if quote else Phrase("It gave no reason."))


def _sorted_by_cause(provider: str, status: int, error_body: _ErrorBody) -> ProviderError:
    def described(what_happened: Phrase) -> Phrase:
        return error_body.after(what_happened.with_values(provider=provider, status=status))

    if status == 402 or error_body.matches(_NO_CREDIT):
        return _no_credit(_OUT_OF_CREDIT.with_values(provider=provider), error_body)
    if status == 401 or (status in (400, 403) and error_body.matches(_BAD_KEY)):
        return ProviderError(described(_KEY_REFUSED), fault=Fault.LOGIN)
    if status == 413 or (status == 429 and error_body.matches(_OVER_A_RATE_FOR_GOOD)):
        return _overflow(error_body)
    if status in (400, 404, 422, 500) and (known := _about_the_request(error_body)):
        return known
    about_pictures = error_body.matches(_PICTURES)
    if status == 500:  # which is also what some servers say of a request that they cannot take
        return RequestRefused(described(_ERROR), about_pictures=about_pictures, transient=True)
    if status in _RETRIED or status >= 500:
        fault = Fault.BUSY if status == 429 else Fault.DOWN
        return ProviderError(described(_temporary_cause(status, error_body)), transient=True, fault=fault)
    if status == 404 and not (about_pictures or error_body.matches(_PART_OF_A_HISTORY)):
        return ProviderError(described(_UNKNOWN))
    if status >= 400:
        return RequestRefused(described(_REFUSED), about_pictures=about_pictures)
    return ProviderError(described(_REDIRECTS))


def _temporary_cause(status: int, error_body: _ErrorBody) -> Phrase:
    may_be_the_account = re.search(r"quota|credit|balance|billing", error_body.words, re.IGNORECASE)
    return _IS_BUSY if status == 429 and not may_be_the_account else _ERROR


def _about_the_request(error_body: _ErrorBody) -> ProviderError | None:
    """Return the error if the request's size or its tools are at fault, and otherwise None."""
    if error_body.matches(_ABOUT_A_TOOLS_DEFINITION):
        return ProviderError(
            Phrase("The provider refused the definition of a tool: {quote}", {"quote": error_body.quote})
        )
    names_the_limit = error_body.matches(_OUTPUT_LIMIT) and error_body.matches(_TOO_HIGH)
    counts_the_prompt = re.search(r"prompt|input|messages", error_body.words, re.IGNORECASE)
    if names_the_limit and error_body.matches(_MUST_BE_LOWER) and not counts_the_prompt:
        return _too_much_output(error_body)
    if error_body.matches(_OVERFLOW) or (names_the_limit and counts_the_prompt):
        return _overflow(error_body)
    if names_the_limit:
        return _too_much_output(error_body)
    if error_body.matches(_NO_TOOLS):
        needs_responses = re.search(r"reasoning|responses", error_body.words, re.IGNORECASE)
        return ToolsRefused(error_body.after(_NEEDS_RESPONSES if needs_responses else _NEEDS_NO_TOOLS))
    return None


def _overflow(error_body: _ErrorBody) -> ProviderError:
    """Return the error for a request that exceeds the model's context window.

    Providers use the same words when the room that is kept for the answer takes most of the window.
    """
    window = _number(_WINDOW, error_body.words)
    output = _number(_ROOM_FOR_OUTPUT, error_body.words)
    if not window or output <= window / 2:
        return ContextOverflow(Phrase("The request was too long for the model: {quote}", {"quote": error_body.quote}))
    text = error_body.after(
        Phrase("This agent's `max_tokens` leaves no room for the conversation. Its owner can lower it.")
    )
    shortening_can_help = window - output >= _SMALLEST_PROMPT
    return ContextOverflow(text) if shortening_can_help else ProviderError(text)


def _too_much_output(error_body: _ErrorBody) -> ProviderError:
    return RequestRefused(
        Phrase(
            "The provider refused this agent's `max_tokens`, which its owner sets: {quote}", {"quote": error_body.quote}
        )
    )


def _no_credit(said: Phrase, error_body: _ErrorBody) -> ProviderError:
    return ProviderError(error_body.after(said), fault=Fault.CREDIT)


def _number(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.search(re.sub(r"(?<=\d),(?=\d{3})", "", text))
    return int(next(filter(None, found.groups()))) if found else 0


def _error_body(error: object, depth: int = 0) -> _ErrorBody:
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    if isinstance(error, list) and error:
        error = error[0]
    if not isinstance(error, dict) or depth > 8:
        text = " ".join(as_text(error)[:4000].split())
        is_html = re.match(r"<(!doctype|html|head|body|\?xml)", text, re.IGNORECASE)  # a proxy's page says nothing
        return _ErrorBody("" if is_html else text, "")

    metadata = error.get("metadata")
    passed_on = metadata.get("raw") if isinstance(metadata, dict) else None  # by OpenRouter
    nested = error.get("error") if isinstance(error.get("error"), dict | list) else None
    said = passed_on or nested or error.get("message") or error.get("msg") or error.get("detail") or error.get("error")
    labels = (error.get(name) for name in ("error", "type", "code", "status"))
    codes = " ".join(str(label) for label in labels if isinstance(label, str | int) and label != "error")
    if not said:
        return _ErrorBody("" if codes else as_text(error)[:4000], codes)
    inner = _error_body(said, depth + 1)
    field = ".".join(map(str, error["loc"])) + ": " if isinstance(error.get("loc"), list) else ""
    return _ErrorBody(field + inner.words, f"{codes} {inner.codes}".strip())


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) / per_second
            if math.isfinite(seconds):
                return seconds
    with suppress(ValueError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - clock.now()
    return None
