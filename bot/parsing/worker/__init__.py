"""Runs in a child process, and reads files there. To start fast, this package imports nothing else of the bot."""

import struct

REQUEST_HEAD = struct.Struct("!16pII")  # the job's name, and the lengths of the JSON options and the data that follow
ANSWER_HEAD = struct.Struct("!?I")  # whether a refusal's reason follows in place of the result, and its length

DAMAGED = "it is damaged, or not what it seems to be"
ENCRYPTED = "it is protected by a password"
UNSUPPORTED = "only text, PDFs, Word, Excel and PowerPoint files, and images are supported"


class Unreadable(Exception):
    """Signals that a file cannot be read. The message says why."""
