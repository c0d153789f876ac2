"""Defines the errors that people can act on. The text of each is written for the person who will read it."""

from bot.domain.outages import Fault
from bot.domain.phrases import Phrase


class ThreadwiseError(Exception):
    """Serves as the base of errors that are shown as they are, without a traceback. It takes a text or a Phrase."""

    @property
    def phrase(self) -> Phrase:
        if self.args and isinstance(self.args[0], Phrase):
            return self.args[0]
        return Phrase(str(self))


class SetupError(ThreadwiseError):
    """Reports something that the owner has to fix before the bot can run."""


class StorageError(ThreadwiseError):
    """Reports that the database cannot be read or written."""


class Refusal(ThreadwiseError):
    """Tells a member that they asked for something that they may not or cannot have."""


class Paused(Refusal):
    """Refuses a request because the server's moderators have paused the bot."""


class QueueFull(ThreadwiseError):
    """Reports that so much work is waiting that more is refused. The text completes "It was not done: …"."""


class ToolError(ThreadwiseError):
    """Reports that a tool call failed. The model reads the text as the call's result."""


class ToolCrash(ToolError):
    """Reports that a tool's code raised an exception. The text starts with that exception's name."""


class ProviderError(ThreadwiseError):
    """Reports that a request to a model failed, and whether it is worth retrying."""

    def __init__(
        self,
        text: str,
        *,
        transient: bool = False,
        retry_after: float | None = None,
        in_doubt: bool = False,
        fault: Fault | None = None,
        status: int = 0,
    ) -> None:
        super().__init__(text)
        self.transient = transient
        self.retry_after = retry_after
        self.in_doubt = in_doubt  # the provider may still have processed the request
        self.fault = fault  # set if any other request would fail too
        self.status = status  # of HTTP, if that is how it failed

    def as_final(self) -> "ProviderError":
        """Return the same failure as one after which the request is not sent again, neither whole nor with less."""
        return ProviderError(
            str(self), retry_after=self.retry_after, in_doubt=self.in_doubt, fault=self.fault, status=self.status
        )


class ContextOverflow(ProviderError):
    """Reports that the provider found the request too long for the model."""


class ToolsRefused(ProviderError):
    """Reports that the model does not support tools."""


class RequestRefused(ProviderError):
    """Reports that the provider rejected a request, possibly because of something in the conversation's history."""

    def __init__(self, text: str, *, about_pictures: bool = False, transient: bool = False) -> None:
        # An error that servers call their own, and that no smaller request escapes, is an outage.
        super().__init__(text, transient=transient, fault=Fault.DOWN if transient and not about_pictures else None)
        self.about_pictures = about_pictures


class SourceFailure(ThreadwiseError):
    """Reports that a source of knowledge cannot be read now. The text completes "It was not read: …"."""


class SourceGone(SourceFailure):
    """Reports that the thing behind a source of knowledge, such as a channel or a message, has been deleted."""
