"""Turns the SDK's errors into failures that name their cause.

The SDK reports most HTTP statuses with one and the same sentence, so a hook on the HTTP client notes the status.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import httpx2
from mcp.client import oauth
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from bot.config.schema import McpTable
from bot.domain.outages import Fault
from bot.domain.phrases import Name, Phrase
from bot.tools.mcp.failures import McpFailure, SessionEnded

# The SDK sends each request from a copy of its caller's context, which shares this list.
_statuses: ContextVar[list[int]] = ContextVar("statuses")


async def note_status(response: httpx2.Response) -> None:
    """Serve as a response hook, which tells `explained` how the latest message was answered."""
    if response.request.method == "POST":
        _statuses.get([])[:] = [response.status_code]


@contextmanager
def explained(name: str, table: McpTable) -> Iterator[None]:
    """Raise McpFailure in place of any error from the requests to this server that are made within."""
    statuses = [0]
    token = _statuses.set(statuses)
    try:
        yield
    except Exception as error:
        raise _failure(error, statuses[0], name, table) from None
    finally:
        _statuses.reset(token)


def _failure(error: BaseException, status: int, name: str, table: McpTable) -> McpFailure:
    match error:
        case BaseExceptionGroup():
            return _failure(error.exceptions[0], status, name, table)
        case McpFailure():
            return error
        case oauth.OAuthError():
            return _of_oauth(error, name, table)
        case SessionNotFoundError():
            return SessionEnded(Phrase("it has ended the bot's session"))
        case httpx2.HTTPStatusError():
            return _of_status(error.response.status_code, "", table)
        case MCPError() if status >= 400:
            return _of_status(status, str(error), table)
        case _:
            return _of_the_connection(error)


def _of_the_connection(error: BaseException) -> McpFailure:
    match error:
        case ConnectionClosedError(__cause__=Exception() as cause):
            return _of_the_connection(cause)
        case ConnectionClosedError():
            return McpFailure(Phrase("the connection has closed"))
        case TimeoutError() | httpx2.TimeoutException():
            return McpFailure(Phrase("it did not answer in time"))
        case httpx2.ConnectError():
            return McpFailure(Phrase("it cannot be reached"), str(error), fault=Fault.DOWN)
        case httpx2.RequestError():  # its text can quote a header
            return McpFailure(Phrase("the request broke off"), type(error).__name__)
        case OSError():
            return McpFailure(Phrase("its program cannot be run"), str(error))
        case _:
            return McpFailure(Phrase("it answered with an error"), str(error) or repr(error))


def _of_status(status: int, words: str, table: McpTable) -> McpFailure:
    fault = {401: Fault.LOGIN, 429: Fault.BUSY}.get(status)
    if status == 401 and table.headers:
        cause = Phrase("it refuses the bot's token with HTTP 401, so the bot's owner has to mend its `headers`")
    elif status == 401:
        cause = Phrase("it wants a login (HTTP 401), so the bot's owner has to set `oauth = true` or give a token")
    elif status == 429:
        cause = Phrase("the bot has reached its rate limit (HTTP 429)")
    else:
        cause = Phrase("it answered with HTTP {status}", {"status": status})
    is_the_sdks = words in ("Server returned an error response", "Not Found")
    return McpFailure(cause, "" if is_the_sdks else words, fault=fault, status=status)


def _of_oauth(error: oauth.OAuthError, name: str, table: McpTable) -> McpFailure:
    command = f"threadwise login {name}"
    fault: Fault | None = Fault.LOGIN
    words = " ".join(filter(None, [str(error), error.description]))
    match error:
        case oauth.OAuthUnavailableError():
            cause = Phrase("its login service is unavailable")
            fault = Fault.DOWN
        case oauth.AuthorizationRequiredError(reason="insufficient_scope", challenge=oauth.Challenge() as challenge):
            cause = Phrase("the bot's login does not allow that")
            words = f"the bot's owner can widen it: {' --scope '.join([command, *map(shlex.quote, challenge.scopes)])}"
            fault = None  # the server's other tools may work
        case oauth.OAuthError(reason="scope_not_granted"):
            cause = Phrase("the bot's login does not allow that")
            fault = None
        case oauth.AuthorizationRequiredError():
            cause = Phrase(
                "the bot's login is missing or has expired, so its owner has to run {command}",
                {"command": Name(command)},
            )
            words = ""
        case oauth.PreRegistrationRequiredError():
            cause = Phrase("it takes only registered clients, so the bot's owner has to set `client_id`")
            words = f"register one at {error.issuer}, with the redirect address {error.redirect_uri}"
        case oauth.OAuthError(reason="insecure_server_url"):
            cause = Phrase("a login needs an address with https, unless the server is on the bot's own machine")
            words = ""
        case oauth.OAuthError() if table.client_secret and table.oauth:
            cause = Phrase(
                "the bot cannot sign in, so its owner has to check `client_id` and `client_secret`, or run {command}",
                {"command": Name(command)},
            )
        case oauth.OAuthError() if table.client_secret:
            cause = Phrase("the bot cannot sign in, so its owner has to check `client_id` and `client_secret`")
        case _:
            cause = Phrase("the bot cannot sign in")
    return McpFailure(cause, words, fault=fault)
