"""The process that reads files. To start fast, it runs as a package of its own and imports nothing of the bot."""

REFUSED = 3  # its exit status when it has printed a reason


class Unreadable(Exception):
    """A file cannot be read. The text says why."""
