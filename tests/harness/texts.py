"""Finds the bot's texts for Discord in its source, and any English that would reach Discord past the translations.

python -m harness.texts [PATH ...]   lists the latter
"""

import ast
import asyncio
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import discord
from discord import app_commands

import bot
from bot.app import feature_classes
from bot.discord_ui.command_sync import is_translated
from bot.discord_ui.commands.tree import all_commands

PACKAGE = Path(bot.__file__).parent
# Discord's limits on a text that is given straight to one of these.
_LIMITS = {"Button": 80, "Option": 100, "Menu": 150, "form": 45, "_form_field": 45, "discord.ui.Modal": 45}
_NOT_SHOWN = re.compile(
    r"(log|re|regex|app_commands|group)\.|(log_failure|SetupError|ValueError|TypeError|RuntimeError|TypeVar|staff_group)$"
)
_WORDS = re.compile(r"[A-Za-z]{2,},? [A-Za-z]{2,}|^\W*[A-Z][a-z]{2,}\b(?!/)|^ [a-z]{2,}\b|\b[a-z]{2,} $")
# Either comment, on a statement's first line, says that its English needs no Phrase.
_EXEMPTION = re.compile(r"# (not for Discord|translated with the commands)")


@dataclass(frozen=True)
class Text:
    """A text to translate, with the file that has it, and the most characters that Discord takes, if that is few."""

    english: str
    plural: str = ""
    place: str = ""
    limit: int = 0


def all_texts() -> list[Text]:
    return [*(text for path in sorted(PACKAGE.rglob("*.py")) for text in _phrases_in(path)), *_texts_of_commands()]


def _phrases_in(path: Path) -> Iterator[Text]:
    tree = ast.parse(path.read_bytes())
    limits = {}
    for call in _calls_in(tree):  # outer calls come first
        if limit := _LIMITS.get(ast.unparse(call.func)):
            limits |= dict.fromkeys(_calls_in(call), limit)
        if literals := _literals_of(call):
            english, plural = [*(literal.value for literal in literals), ""][:2]
            if re.search(r"[\w:;.]|^ $", re.sub(r"{\w+}", "", english)):  # some languages punctuate otherwise
                yield Text(english, plural, path.relative_to(PACKAGE.parent).as_posix(), limits.get(call, 0))


def _texts_of_commands() -> list[Text]:
    found = []

    class Recorder(app_commands.Translator):
        async def translate(self, string, locale, context):
            if locale is discord.Locale.german and is_translated(context):
                if isinstance(context.data, app_commands.ContextMenu):
                    found.append(Text(string.message, place="the name of a message command", limit=32))
                else:
                    is_an_option = isinstance(context.data, app_commands.Parameter)
                    command = context.data.command if is_an_option else context.data
                    found.append(Text(string.message, place=f"/{command.qualified_name}", limit=100))

    asyncio.run(command_payloads(Recorder()))
    return found


async def command_payloads(translator: app_commands.Translator) -> list[dict]:
    tree = app_commands.CommandTree(discord.Client(intents=discord.Intents.none()))
    return [await command.get_translated_payload(tree, translator) for command in all_commands(feature_classes())]


def bypasses_in(path: Path) -> Iterator[str]:
    """Yield each Phrase whose text is no literal, and in Discord's own code, each English string outside a Phrase."""
    source = path.read_text()
    lines = source.splitlines()
    tree = ast.parse(source)
    name = path.relative_to(PACKAGE).as_posix()
    exempt = set()
    for node in ast.walk(tree):
        is_a_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_marked = isinstance(node, ast.stmt) and _EXEMPTION.search(lines[node.lineno - 1])
        if (
            isinstance(node, ast.arg)
            or is_a_docstring
            or is_marked
            or (isinstance(node, ast.Call) and _NOT_SHOWN.match(ast.unparse(node.func)))
        ):
            exempt |= set(ast.walk(node))
        if isinstance(node, ast.FunctionDef) and node.returns:
            exempt.add(node.returns)
    for call in _calls_in(tree):
        exempt |= set(literals := _literals_of(call))
        if ast.unparse(call.func) in ("Phrase", "plural") and not literals and name not in _BUILD_PHRASES:
            yield f"bot/{name}:{call.lineno}: its text is no literal: {ast.unparse(call)[:70]}"
    if ("discord_ui" in name or name.endswith("/commands.py")) and not _WRITES_FOR_OTHERS.search(name):
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and node not in exempt and _WORDS.search(node.value):
                yield f"bot/{name}:{node.lineno}: it is in no Phrase: {node.value[:70]!r}"


_BUILD_PHRASES = {"domain/phrases.py", "domain/phrase_json.py"}
# These write for the owner, for the model, or HTTP headers.
_WRITES_FOR_OTHERS = re.compile(r"/(login|message_text|request_runner)\.py|reading/discord_ui/(messages|reader|scope)")


def _calls_in(node: ast.AST) -> list[ast.Call]:
    return [inner for inner in ast.walk(node) if isinstance(inner, ast.Call)]


def _literals_of(call: ast.Call) -> list[ast.Constant]:
    """Return the texts of a call of `Phrase` or `plural`, or nothing unless they are all literals."""
    texts = call.args[: {"Phrase": 1, "plural": 2}.get(ast.unparse(call.func), 0)]
    return texts if all(isinstance(text, ast.Constant) for text in texts) else []


if __name__ == "__main__":
    for given in map(Path, sys.argv[1:] or [PACKAGE]):
        for file in sorted(given.resolve().rglob("*.py")) or [given.resolve()]:
            for bypass in bypasses_in(file):
                print(bypass)
