"""Runs a long-lived worker's loop, until the bot hangs up.

Each request is two lengths, a JSON object and some bytes.
"""

import json
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

from . import Unreadable


def serve(answer: Callable[..., dict[str, Any]]) -> None:
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not end up among the answers
    read = sys.stdin.buffer.read
    while lengths := read(8):
        request, data = map(read, struct.unpack("!II", lengths))
        try:
            outcome = answer(data, **json.loads(request))
        except Unreadable as reason:
            outcome = {"refused": str(reason)}
        except MemoryError:
            outcome = {"refused": "reading it takes more memory than the bot has"}
        encoded = json.dumps(outcome, ensure_ascii=False).encode(errors="replace")
        out.write(struct.pack("!I", len(encoded)) + encoded)
        out.flush()
