"""Starts the worker. `python -m worker KIND LIMIT` parses the bytes on standard input, and prints the result.

Without LIMIT, the worker stays and answers one request after another, for the kinds `pages` and `embeddings`.
"""

import io
import json
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

from . import REFUSED, Unreadable

MAX_WHOLE = 22_000_000  # characters of one file for tools
_MEMORY = 1_500_000_000


def parse(kind: str, data: bytes, limit: int) -> bytes:
    if kind == "image":
        from .pictures import image

        return image(data, limit)
    if kind == "chart":
        from .charts import draw

        return draw(json.loads(data))
    if kind == "seconds":
        from tinytag import TinyTag

        return str(TinyTag.get(file_obj=io.BytesIO(data), tags=False).duration or 0).encode()
    if kind == "html":
        from .pages import html_text

        return html_text(data)[:limit].encode(errors="replace")
    from .documents import read

    reading = read(data)
    if kind == "data" and reading.is_sheet:
        from .sheets import as_csv

        reading = replace(reading, whole=as_csv(data))
    reading = reading.within(limit)
    is_kept = kind == "data" and sum(map(len, reading.whole.values())) <= MAX_WHOLE
    return (reading if is_kept else replace(reading, whole={})).to_json()


def main() -> None:
    kind = sys.argv[1]
    if sys.platform != "win32" and kind != "embeddings":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses this limit
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    if len(sys.argv) == 2:
        from .serving import serve

        serve(import_module(f"{__package__}.{kind}").answer)
        return
    try:
        sys.stdout.buffer.write(parse(kind, sys.stdin.buffer.read(), int(sys.argv[2])))
    except Unreadable as reason:
        print(reason)
        sys.exit(REFUSED)
    except MemoryError:
        print("reading it takes more memory than the bot has")
        sys.exit(REFUSED)


if __name__ == "__main__":
    main()
