"""Runs a child process to its end within a time limit, as for a look-up in the price table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, CompletedProcess

import anyio


async def run_process(
    command: Sequence[str],
    data: bytes,
    *,
    seconds: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> CompletedProcess[bytes]:
    """Send `data` to a new process, and return its status and output. Raises TimeoutError or OSError.

    anyio kills the process only when one of its own scopes is cancelled. The task group turns asyncio's cancellation,
    as by the Stop button, into that.
    """
    outcome: CompletedProcess[bytes] | OSError = BrokenPipeError("the process ended before it had read its input")

    async def run() -> None:
        nonlocal outcome
        stdin = None if data else DEVNULL  # with no input, the child would get the bot's own
        try:
            outcome = await anyio.run_process(
                command, input=data or None, stdin=stdin, stderr=DEVNULL, check=False, cwd=cwd, env=env
            )
        except* anyio.BrokenResourceError:
            pass
        except* OSError as errors:
            outcome = OSError(str(errors.exceptions[0]))

    with anyio.fail_after(seconds):
        async with anyio.create_task_group() as group:
            group.start_soon(run)
    if isinstance(outcome, OSError):
        raise outcome
    return outcome
