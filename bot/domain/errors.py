"""Failures that people can act on. Each one's text is written for the person who will read it."""

from bot.domain.phrases import Phrase


class ThreadwiseError(Exception):
    """Shown as it is, without a traceback. It takes a text or a Phrase."""

    @property
    def phrase(self) -> Phrase:
        if self.args and isinstance(self.args[0], Phrase):
            return self.args[0]
        return Phrase(str(self))


class SetupError(ThreadwiseError):
    """The owner has to mend something before the bot can run."""


class StorageError(ThreadwiseError):
    """The database cannot be read or written."""


class Refusal(ThreadwiseError):
    """A member asked for something that they may not or cannot have."""


class Paused(Refusal):
    """The server's moderators have paused the bot."""


class ToolError(ThreadwiseError):
    """A tool call failed. The model reads the text as the call's result."""


class ToolCrash(ToolError):
    """A tool's code raised an exception. The text starts with that exception's name."""


class ProviderError(ThreadwiseError):
    """A request to a model failed."""

    def __init__(
        self, text: str, *, transient: bool = False, retry_after: float | None = None, in_doubt: bool = False
    ) -> None:
        super().__init__(text)
        self.transient = transient
        self.retry_after = retry_after
        self.in_doubt = in_doubt  # the provider may have gone on working on the request, unheard


class ContextOverflow(ProviderError):
    """The provider found the request too long for the model."""


class ToolsRefused(ProviderError):
    """The model takes no tools."""


class RequestRefused(ProviderError):
    """The provider will not take this request, and the cause may lie in the conversation's history."""

    def __init__(self, text: str, *, about_pictures: bool = False, transient: bool = False) -> None:
        super().__init__(text, transient=transient)
        self.about_pictures = about_pictures


class SourceFailure(ThreadwiseError):
    """A source of knowledge cannot be read now. The text completes "It was not read: …"."""


class SourceGone(SourceFailure):
    """What a source stood for has been deleted."""
