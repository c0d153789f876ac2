"""Tells from the event loop's tasks whether a bot in this process still has work, so that no test has to guess."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

import discord

import bot

_BOT, _DISCORD, _ASYNCIO = (str(Path(package.__file__).parent) for package in (bot, discord, asyncio))
_ENGINES = str(Path(_BOT, "engines"))
# These coroutines last as long as the bot. A wait that times out names its tasks, so a new one is easy to add.
_LIFELONG = {"run", "_upkeep", "keep_saving", "keep_connected", "follow_other_processes"}
# A scrub rests for twenty times as long as it works.
_IGNORED = {"serve", "_connect", "hold_shards", "keep_watching", "scrub"}
_MCP = str(Path(_BOT, "tools", "mcp"))  # its tasks last as long as a connection, and a turn waits for its own calls


def unfinished() -> list[str]:
    """Name the bot's tasks that have work left. A lifelong task has none while it waits for its next round."""
    return [
        calls[0].co_qualname
        for task, calls in _tasks_of_the_bot()
        if calls[0].co_name not in _LIFELONG or _is_running(task, calls) or not _is_in(calls[-1], _ASYNCIO)
    ]


def running() -> list[str]:
    """Name the bot's tasks that wait only for the processor or the database, and not for a timer or the network."""
    return [calls[0].co_qualname for task, calls in _tasks_of_the_bot() if _is_running(task, calls)]


def answering_interactions() -> list[str]:
    """Name the bot's tasks that handle a command, a button or a form."""
    return [
        calls[0].co_qualname
        for task, calls in _tasks_of_the_bot()
        if task.get_name() == "CommandTree-invoker" or calls[0].co_name == "on_press"
    ]


def belongs_to_discord_py(task: asyncio.Task) -> bool:
    return any(_is_in(code, _DISCORD) for code in list(_calls_of(task))[:1])


def _tasks_of_the_bot() -> Iterator[tuple[asyncio.Task, list[CodeType]]]:
    for task in asyncio.all_tasks():
        calls = list(_calls_of(task))
        if not calls or calls[0].co_name in _IGNORED or _is_in(calls[0], _MCP):
            continue
        handles_an_event = task.get_name().startswith(("discord.py: ", "CommandTree-invoker"))
        awaits_servers = calls[0].co_name in ("_delay_ready", "_delay_shard_ready")
        if _is_in(calls[0], _BOT) or handles_an_event or awaits_servers:
            yield task, calls


def _calls_of(task: asyncio.Task) -> Iterator[CodeType]:
    """Yield the coroutines that a task is inside, the outermost first."""
    coroutine = task.get_coro()
    while code := getattr(coroutine, "cr_code", None):
        yield code
        coroutine = coroutine.cr_await


def _is_running(task: asyncio.Task, calls: list[CodeType]) -> bool:
    awaited = task._fut_waiter  # asyncio has no public way to ask whether a task is about to run
    return awaited is None or awaited.done() or any(_is_in(code, _ENGINES) for code in calls)


def _is_in(code: CodeType, folder: str) -> bool:
    return code.co_filename.startswith(folder)
