"""Defines the errors that people can act on. The text of each is written for the person who will read it."""

from bot.domain.outages import Fault
from bot.domain.phrases import Phrase, verbatim


class ThreadwiseError(Exception):
    """Serves as the base of errors that are shown as they are, without a traceback."""

    @property
    def phrase(self) -> Phrase:
        if self.args and isinstance(self.args[0], Phrase):
            return self.args[0]
        return verbatim(str(self))


class PhrasedError(ThreadwiseError):
    """Serves as the base of errors that are shown in Discord. Their text is a Phrase, so that it can be translated."""

    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase)


class SetupError(ThreadwiseError):
    """Reports something that the owner has to fix before the bot can run."""


class StorageError(ThreadwiseError):
    """Reports that the database cannot be read or written. Its text is for the owner, and its phrase for members."""

    @property
    def phrase(self) -> Phrase:
        return Phrase("My database cannot be used right now. The bot's owner finds the cause in its log.")


class DiskFault(StorageError):
    """Reports that the database's disk does not take what is written."""

    @property
    def phrase(self) -> Phrase:
        return Phrase("My disk is full or failing. The bot's owner finds the details in its log.")


class Refusal(PhrasedError):
    """Tells a member that they asked for something that they may not or cannot have."""


class Paused(Refusal):
    """Refuses a request because the server's moderators have paused the bot."""


class QueueFull(PhrasedError):
    """Reports that so much work is waiting that more is refused. The text completes "It was not done: …"."""


class ToolError(ThreadwiseError):
    """Reports that a tool call failed. The model reads the text as the call's result."""


class ToolCrash(ToolError):
    """Reports that a tool's code raised an exception. The text starts with that exception's name."""


class ProviderError(PhrasedError):
    """Reports that a request to a model failed, and whether it is worth retrying."""

    def __init__(
        self,
        phrase: Phrase,
        *,
        transient: bool = False,
        retry_after: float | None = None,
        in_doubt: bool = False,
        fault: Fault | None = None,
        status: int = 0,
    ) -> None:
        super().__init__(phrase)
        self.transient = transient
        self.retry_after = retry_after
        self.in_doubt = in_doubt  # the provider may still have processed the request
        self.fault = fault  # set if any other request would fail too
        self.status = status  # of HTTP, if that is how it failed

    def as_final(self) -> "ProviderError":
        """Return the same failure as one after which the request is not sent again, neither whole nor with less."""
        return ProviderError(
            self.phrase, retry_after=self.retry_after, in_doubt=self.in_doubt, fault=self.fault, status=self.status
        )


class ContextOverflow(ProviderError):
    """Reports that the provider found the request too long for the model."""


class ToolsRefused(ProviderError):
    """Reports that the model does not support tools."""


class RequestRefused(ProviderError):
    """Reports that the provider rejected a request, possibly because of something in the conversation's history."""

    def __init__(self, phrase: Phrase, *, about_pictures: bool = False, transient: bool = False) -> None:
        # An error that servers call their own, and that no smaller request escapes, is an outage.
        super().__init__(phrase, transient=transient, fault=Fault.DOWN if transient and not about_pictures else None)
        self.about_pictures = about_pictures


class SourceFailure(PhrasedError):
    """Reports that a source of knowledge cannot be read now. The text completes "It was not read: …"."""


class SourceGone(SourceFailure):
    """Reports that the thing behind a source of knowledge, such as a channel or a message, has been deleted."""


class CrawlStopped(SourceFailure):
    """Reports that a site has stopped answering, so that the crawl has to go on later, after `seconds` at the least."""

    def __init__(self, phrase: Phrase, *, seconds: float = 0) -> None:
        super().__init__(phrase)
        self.seconds = seconds
