"""Runs in a child process, and reads files there. To start fast, this package imports nothing else of the bot."""

REFUSED = 3  # the worker's exit status when it has printed a reason
UNSUPPORTED = "only text, PDFs, Word, Excel and PowerPoint files, and images are supported"


class Unreadable(Exception):
    """Signals that a file cannot be read. The message says why."""
