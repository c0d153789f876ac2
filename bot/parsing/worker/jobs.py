"""Lists the jobs that the worker can do, and loads the libraries for each on first use.

A library that prepares itself lazily is given a sample first, or else every forked process would prepare it again.
"""

import io
import json
from collections.abc import Callable
from importlib import import_module

from . import as_json

Work = Callable[..., bytes]  # of the request's data and options
_SAMPLE_CHART = {
    "kind": "line",
    "title": "Sample",
    "labels": ["a", "b"],
    "positions": [],
    "series": [{"name": "c", "values": [1, 2]}],
    "x_title": "x",
    "y_title": "y",
}


def _document() -> Work:
    from .reading import to_json
    from .uploads import read_upload

    def work(data: bytes, limit: int, name: str = "", room_for_tools: int = 0) -> bytes:
        return to_json(read_upload(data, name, characters=limit, room_for_tools=room_for_tools))

    work(b"A sample", 100)
    return work


def _image() -> Work:
    from PIL import Image

    from .pictures import image

    Image.init()
    return lambda data, limit: image(data, limit)


def _chart() -> Work:
    from .charts import draw

    draw(_SAMPLE_CHART)
    return lambda data: draw(json.loads(data))


def _seconds() -> Work:
    from tinytag import TinyTag

    return lambda data, limit: str(TinyTag.get(file_obj=io.BytesIO(data), tags=False).duration or 0).encode()


def _html() -> Work:
    from .web_pages import html_text

    return lambda data, limit: html_text(data)[:limit].encode(errors="replace")


def _in_json(module: str) -> Work:
    answer = import_module(f"{__package__}.{module}").answer
    return lambda data, **options: as_json(answer(data, **options))


JOBS: dict[str, Callable[[], Work]] = {
    "document": _document,
    "image": _image,
    "chart": _chart,
    "seconds": _seconds,
    "html": _html,
    "pages": lambda: _in_json("pages"),
    "source_files": lambda: _in_json("source_files"),
    "embeddings": lambda: _in_json("embeddings"),
}
