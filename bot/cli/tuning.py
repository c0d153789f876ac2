"""Tunes the process in which the bot runs, so that it takes less memory and CPU time."""

import ctypes
import gc
import importlib
import platform
import sys

_M_ARENA_MAX = -8  # from glibc's malloc.h


def share_one_heap() -> None:
    """Keeps glibc from giving each thread a heap of its own, which takes 2 MB. Call it before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def import_httpx_alone() -> None:
    """Imports httpx with `click` hidden. Where it finds `click`, httpx loads its own command line, which takes 4 MB."""
    if "click" not in sys.modules:
        sys.modules["click"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("httpx")
        finally:
            del sys.modules["click"]


def settle_the_collector() -> None:
    """Makes garbage collections rare and short. Call it once the bot's modules are imported."""
    gc.collect()
    gc.freeze()  # modules live for good, so the collector need not go through them again
    gc.collect()  # and it learns how little is left, by which it times its work
    gc.set_threshold(5000, 3, 3)  # most of what a request makes is gone before a collection this rare
