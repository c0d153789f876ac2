"""Keeps a worker process alive between requests, because starting one takes longer than most jobs do."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bot.domain import phrase_json
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.parsing.worker import ANSWER_HEAD, DAMAGED, REQUEST_HEAD, Unreadable

WORKER_COMMAND = (sys.executable, "-m", "bot.parsing.worker")
WORKER_FOLDER = Path(__file__).parents[2]  # which holds the package
CAN_FORK = sys.platform == "linux"  # Windows cannot, and macOS's own libraries may crash in a forked process
_FOR_PYTHON = (
    *("PATH", "HOME", "LANG", "LC_*", "TMPDIR", "LD_LIBRARY_PATH", "DYLD_*", "XDG_*_HOME", "XDG_DATA_DIRS"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
    *("MPLCONFIGDIR", "FONTCONFIG_*", "OMP_NUM_THREADS"),
    *("SYSTEMROOT", "WINDIR", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)
_FOR_DOWNLOADS = ("HF_*", "HUGGING*", "*_PROXY", "SSL_CERT_*", "*_CA_BUNDLE")


def worker_environment(*, downloads_a_model: bool = False) -> dict[str, str]:
    """Return only the variables that a worker needs to run, so that none of the bot's tokens and keys is among them."""
    wanted = _FOR_PYTHON + _FOR_DOWNLOADS if downloads_a_model else _FOR_PYTHON
    kept = {name: value for name, value in os.environ.items() if any(fnmatchcase(name.upper(), p) for p in wanted)}
    return kept | {"OPENBLAS_NUM_THREADS": "1"}  # or numpy would pass the limit on memory


class WorkerProcess:
    """Sends requests to one worker, one at a time. The worker starts on first use, and ends when idle.

    If it is `isolated`, each request is handled by a process that handles no other.
    """

    def __init__(self, *, idle_seconds: float, isolated: bool = False) -> None:
        self._mode = ("fork" if CAN_FORK else "once") if isolated else "stay"
        self._idle_seconds = idle_seconds
        self._process: asyncio.subprocess.Process | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._in_use = asyncio.Lock()
        self._is_ending = False

    async def run(self, job: str, options: Json, data: bytes, *, seconds: float) -> bytes:
        """Run a job and return its result. Raises Unreadable if the worker refuses, dies or is too slow."""
        async with self._in_use:
            if self._timer:
                self._timer.cancel()
            try:
                async with asyncio.timeout(seconds):
                    is_refusal, result = await self._exchange(job, json.dumps(options).encode(), data)
            except BaseException as error:
                await self.close()  # otherwise a late answer would be taken for the next request's
                if isinstance(error, TimeoutError):
                    raise Unreadable(
                        Phrase("reading it took more than {seconds} seconds", {"seconds": f"{seconds:g}"})
                    ) from None
                if isinstance(error, EOFError | ConnectionError):
                    raise Unreadable(DAMAGED) from None
                raise
            if self._mode == "once":
                await self.close()
            else:
                self._timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._end)
        if is_refusal:
            raise Unreadable(phrase_json.loaded(json.loads(result)))
        return result

    async def close(self) -> None:
        self._end()
        if process := self._process:
            self._process = None
            await process.communicate()

    def _end(self) -> None:
        self._is_ending = True
        if self._timer:
            self._timer.cancel()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.terminate()  # a kill would leave a process that it has forked running

    async def _exchange(self, job: str, options: bytes, data: bytes) -> tuple[bool, bytes]:
        if self._process is None or self._is_ending or self._process.returncode is not None:
            await self.close()
            self._process = await asyncio.create_subprocess_exec(
                *WORKER_COMMAND,
                self._mode,
                cwd=WORKER_FOLDER,
                env=worker_environment(downloads_a_model=job == "embeddings"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
            )
            self._is_ending = False
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(REQUEST_HEAD.pack(job.encode(), len(options), len(data)) + options)
        self._process.stdin.write(data)
        await self._process.stdin.drain()
        is_refusal, length = ANSWER_HEAD.unpack(await self._process.stdout.readexactly(ANSWER_HEAD.size))
        return is_refusal, await self._process.stdout.readexactly(length)
