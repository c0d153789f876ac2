"""Runs the worker's loop, which answers one request after another until the bot hangs up.

In the mode `stay`, the worker does every job itself, and in `once` it ends after the first. In `fork` it only loads the
libraries, and each request is read and answered by a process that is forked for it.
"""

import gc
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import BinaryIO

from bot.domain.phrases import Phrase

from . import ANSWER_HEAD, DAMAGED, REQUEST_HEAD, Unreadable, as_json
from .jobs import JOBS, Work

_MEMORY = 1_500_000_000
_CPU_SECONDS = 120  # ends a forked process if the bot was killed, and so cannot


def serve(mode: str) -> None:
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not end up among the answers
    loaded: dict[str, Work] = {}
    # Nothing past the head is read here, so no file's bytes are in the memory that later processes inherit.
    while head := os.read(0, REQUEST_HEAD.size):
        name, *lengths = REQUEST_HEAD.unpack(head)
        job = name.decode()
        if job not in loaded:
            if job != "embeddings":
                _limit_memory()
            loaded[job] = _load(job)
        answer = partial(_answer, loaded[job], lengths, out)
        if mode == "fork":
            _in_a_fork(answer)
        else:
            answer()
        if mode == "once":
            return


def _load(job: str) -> Work:
    gc.disable()  # nearly all that an import makes lives for good, so looking for garbage would only take time
    work = JOBS[job]()
    gc.freeze()  # or a forked process would copy all that the collector visits
    gc.enable()
    return work


def _answer(work: Work, lengths: list[int], out: BinaryIO) -> None:
    options, data = map(sys.stdin.buffer.read, lengths)
    try:
        result, is_refusal = work(data, **json.loads(options)), False
    except Exception as error:  # a damaged file can make a parser raise anything
        result, is_refusal = as_json(_reason_for(error)), True
    out.writelines([ANSWER_HEAD.pack(is_refusal, len(result)), result])
    out.flush()


def _reason_for(error: Exception) -> Phrase:
    if isinstance(error, MemoryError):
        return Phrase("reading it takes more memory than the bot has")
    return error.phrase if isinstance(error, Unreadable) else DAMAGED


def _limit_memory() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses this limit
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))


def _in_a_fork(answer: Callable[[], None]) -> None:
    """Answer in a child process. If that crashes, or the bot sends SIGTERM, both processes end."""
    assert sys.platform == "linux"
    import resource

    awaited = {signal.SIGCHLD, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (child := os.fork()):
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)
            with suppress(ValueError):  # a lower limit is in force
                resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS))
            answer()
            os._exit(0)
        finally:
            os._exit(1)
    is_told_to_end = signal.sigwait(awaited) == signal.SIGTERM
    if is_told_to_end:
        os.kill(child, signal.SIGKILL)
    _, status = os.waitpid(child, 0)
    if is_told_to_end or status:
        os._exit(1)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, awaited)
