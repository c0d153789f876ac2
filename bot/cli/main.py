"""Parses the command line and runs a command. Each imports only what it needs, which keeps the running bot small."""

import argparse
import asyncio
import logging
import sys
from importlib.metadata import version
from pathlib import Path

from bot.cli import tuning
from bot.config.load import load_config, load_settings
from bot.core.masking import Masker
from bot.domain.errors import ThreadwiseError
from bot.monitoring.logs import configure_logs

log = logging.getLogger(__name__)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="threadwise", description="AI agents in Discord threads.")
    top.add_argument("--version", action="version", version=version("threadwise"))
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    commands.add_parser("run", help="run the bot, without ever prompting")
    commands.add_parser("setup", help="set the bot up, step by step")
    commands.add_parser("doctor", help="check the set-up, and say how to mend it")
    chat = commands.add_parser("chat", help="talk to the agents in this terminal")
    chat.add_argument("--new", action="store_true", help="start afresh, instead of going on with the last chat")
    login = commands.add_parser("login", help="sign the bot in to an MCP server")
    login.add_argument("name", metavar="NAME", help="as in [mcp.NAME]")
    login.add_argument("--scope", action="append", default=[], help="ask for this too, beside what the server suggests")
    login.add_argument("--port", type=_port, default=8976, metavar="N", help="to which the browser returns (8976)")
    commands.add_parser("backup", help="copy the live SQLite database").add_argument("file", type=Path)
    copy = commands.add_parser("copy-to-postgres", help="copy the SQLite database into an empty PostgreSQL one")
    copy.add_argument("url", help="postgresql://USER@HOST/NAME")
    knowledge = commands.add_parser("knowledge", help="sync or search the knowledge")
    actions = knowledge.add_subparsers(dest="action", metavar="ACTION", required=True)
    actions.add_parser("sync", help="read what has changed in each folder and site")
    search = actions.add_parser("search", help="show what an agent would find")
    search.add_argument("text", nargs="*", help="without it, each line of the input is a question")
    search.add_argument("--top", type=_count, default=5, metavar="N", help="how many passages (5)")
    search.add_argument("--json", action="store_true", help="print a line of JSON for each question")
    return top


def _count(typed: str) -> int:
    if not (typed.isdecimal() and 1 <= int(typed) <= 1000):
        raise argparse.ArgumentTypeError("give a number from 1 to 1000")
    return int(typed)


def _port(typed: str) -> int:
    if not (typed.isdecimal() and 1 <= int(typed) <= 65535):
        raise argparse.ArgumentTypeError("give a number from 1 to 65535")
    return int(typed)


def main() -> None:
    arguments = parser().parse_args()
    configure_logs(Masker(()), "error")
    try:
        _dispatch(arguments)
    except ThreadwiseError as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, EOFError):
        sys.exit("\nCancelled.")


def _dispatch(arguments: argparse.Namespace) -> None:
    command = arguments.command
    if command is None and sys.stdin.isatty() and sys.stdout.isatty() and not load_settings().discord_token:
        from bot.cli.setup import first_choice

        command = first_choice()
    match command:
        case "setup":
            from bot.cli.setup import set_up

            if set_up():
                _run()
        case "doctor":
            from bot.cli.doctor import examine

            sys.exit(0 if asyncio.run(examine()) else 1)
        case "chat":
            from bot.cli.chat import chat

            config = load_config()
            configure_logs(Masker(config.secrets), "error")
            asyncio.run(chat(config, afresh=getattr(arguments, "new", False)))
        case "knowledge":
            from bot.cli import knowledge

            config = load_config()
            configure_logs(Masker(config.secrets), "error" if arguments.action == "sync" else "warning")
            if arguments.action == "sync":
                sys.exit(0 if asyncio.run(knowledge.sync(config)) else 1)
            text = " ".join(arguments.text) if arguments.text else None
            asyncio.run(knowledge.search(config, text, arguments.top, as_json=arguments.json))
        case "login":
            from bot.cli.login import log_in

            config = load_config()
            configure_logs(Masker(config.secrets), "error")
            asyncio.run(log_in(config, arguments.name, " ".join(arguments.scope).split(), arguments.port))
        case "backup":
            from bot.cli.data import back_up

            back_up(load_settings(), arguments.file)
        case "copy-to-postgres":
            from bot.cli.data import copy_to_postgres

            asyncio.run(copy_to_postgres(load_settings(), arguments.url))
        case _:
            _run()


def _run() -> None:
    config = load_config()
    configure_logs(Masker(config.secrets), config.settings.log_level, as_json=config.settings.log_format == "json")
    for warning in config.warnings:
        log.warning("%s", warning)
    tuning.share_one_heap()
    tuning.import_httpx_alone()
    from bot.app import feature_classes, run_bot

    feature_classes()
    tuning.settle_the_collector()
    if sys.platform == "win32":
        asyncio.run(run_bot(config))
    else:
        import uvloop

        uvloop.run(run_bot(config))
