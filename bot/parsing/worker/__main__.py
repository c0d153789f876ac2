"""`python -m worker KIND LIMIT` turns the bytes on its input into a smaller picture, a page's text, or a document.

Without LIMIT, it stays and answers one request after another: for `pages` of the knowledge, or for `embeddings`.
"""

import sys
from contextlib import suppress
from importlib import import_module

from . import REFUSED, Unreadable

_MEMORY = 1_500_000_000


def parse(kind: str, data: bytes, limit: int) -> bytes:
    if kind == "image":
        from .pictures import image

        return image(data, limit)
    if kind == "html":
        import trafilatura

        text = trafilatura.extract(data, output_format="markdown", include_comments=False) or trafilatura.html2txt(data)
        return text[:limit].encode(errors="replace")
    from .documents import read

    return read(data).within(limit).to_json()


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
