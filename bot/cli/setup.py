"""Implements the `setup` command, which leads the owner from nothing to a running bot, one question at a time."""

import asyncio
import secrets
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from dotenv import set_key
from pydantic import ValidationError
from rich.prompt import Confirm

from bot.cli.questions import ask_optional, choose, complain, console, secret
from bot.cli.setup_agent import ask_for_a_name, ask_for_instructions, with_agent
from bot.cli.setup_provider import ask_for_a_provider
from bot.config.env_file import ENV_FILE, environment, name_of, read_env_file
from bot.config.load import CONFIG_FILE, load_settings, read_tables
from bot.config.settings import Settings
from bot.config.vendors import agent_names_from_environment
from bot.discord_ui import login
from bot.discord_ui.permissions import invite_link
from bot.domain.errors import SetupError
from bot.domain.text import Json
from bot.engines.urls import sqlite_path
from bot.features.knowledge.sources.folder_files import is_a_page, list_folder

_TOKEN_STEPS = f"""
[bold]1. The Discord bot[/]
   Open {login.PORTAL} and press [bold]New Application[/].
   Under [bold]Bot[/], switch on [bold]Message Content Intent[/] and save.
   On the same page, press [bold]Reset Token[/] and copy the token."""


def first_choice() -> str:
    console.print("[bold]Welcome to Threadwise.[/] There is no Discord token yet.")
    options = ("Set the bot up, step by step", "Chat in this terminal right away")
    return ("setup", "chat")[choose("What would you like to do?", options)]


def set_up() -> bool:
    """Ask the set-up questions and save the answers. Returns True if the owner wants the bot started.

    Only a person at a terminal is asked the optional questions, so that a script's answers keep their order.
    """
    is_a_person = sys.stdin.isatty()
    if is_a_person and environment().get("DISCORD_TOKEN") and _agent_names():
        options = ("Go through the settings again", "Add another agent")
        if choose("The bot is set up. What would you like to do?", options) == 1:
            _add_an_agent()
            return Confirm.ask("Start the bot now? If it is running, restart it instead.", default=False)
    console.print(_TOKEN_STEPS)
    token, link = _token(environment().get("DISCORD_TOKEN", ""))
    save({"DISCORD_TOKEN": token})
    console.print("\n[bold]2. The model[/]")
    if not _uses_the_environment():
        console.print(f"   The agents in {_config_file()} are used instead of this choice.", markup=False)
    save(ask_for_a_provider())
    if is_a_person:
        console.print("\n[bold]3. The agent[/]")
        for question in (_persona, _monthly_limit, _knowledge, _encryption):
            save(question(environment()))
    console.print(f"\n[bold]Invite the bot[/]\n   The settings are saved in {ENV_FILE}. Open this link:\n   {link}\n")
    return Confirm.ask("Start the bot now?", default=True)


def save(values: Mapping[str, str]) -> None:
    """Change these variables in `.env`, and leave every other line as it is."""
    try:
        ENV_FILE.touch(mode=0o600)
        # A BOM would be taken for a part of the first variable's name.
        ENV_FILE.write_bytes(ENV_FILE.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        bindings = read_env_file()
        for name, value in values.items():
            plain = not any(character in value for character in " #'\"\\")  # Docker's --env-file keeps quotes
            # An old value under another spelling would outlive an empty new one.
            spellings = {binding.key or name for binding in bindings if name_of(binding) == name}
            for spelling in spellings or {name}:
                set_key(ENV_FILE, spelling, value, quote_mode="never" if plain else "always")
        ENV_FILE.chmod(0o600)
    except OSError as error:
        raise SetupError(f"Cannot write {ENV_FILE}: {error.strerror}.") from None


def _config_file() -> Path:
    return load_settings().config_file or CONFIG_FILE


def _tables() -> Json:
    return read_tables(_config_file()) if _config_file().exists() else {}


def _uses_the_environment() -> bool:
    """Tell whether the agents from the environment count, or the config file has replaced them."""
    return bool(_tables().get("keep_env_agents") or not _tables().get("agents"))


def _agent_names() -> list[str]:
    from_environment = agent_names_from_environment(environment()).values() if _uses_the_environment() else ()
    return [*from_environment, *_tables().get("agents", {})]


def _add_an_agent() -> None:
    name = ask_for_a_name("", taken=_agent_names())
    if not (choice := ask_for_a_provider(replaces_the_key=False)):
        return
    instructions = "" if "HOLOWORLD_AGENT_ID" in choice else ask_for_instructions("")
    path = _config_file()
    text, variables = with_agent(path, name, instructions, choice, environment())
    save(variables)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
    console.print(f"   {name} is saved in {path}. Members pick it with /agent.", style="green", markup=False)


def _persona(env: Mapping[str, str]) -> dict[str, str]:
    names = agent_names_from_environment(env)
    if not (names and _uses_the_environment()):
        return {}
    provider, name = next(iter(names.items()))
    console.print("   If servers already use this agent, keep its name: their settings refer to it.")
    chosen = ask_for_a_name(name, taken=set(_agent_names()) - {name})
    values = {"AGENT_NAME": chosen} if chosen != name else {}
    if provider != "holoworld" and (instructions := ask_for_instructions(env.get("INSTRUCTIONS", ""))):
        values["INSTRUCTIONS"] = instructions
    return values


def _monthly_limit(env: Mapping[str, str]) -> dict[str, str]:
    if env.get("OPENAI_BASE_URL"):
        console.print("   A model whose price is not known counts against a limit at a high one, even on this machine.")
    question = "   The most that each server may spend in a month, in dollars"
    while typed := ask_optional(question, env.get("MAX_MONTHLY_DOLLARS", "")):
        try:
            limit = Settings.of({"MAX_MONTHLY_DOLLARS": typed}).limits.monthly_cost
        except ValidationError:
            complain("Give a number, such as 20 or 7.50.")
            continue
        if limit or Confirm.ask("   With 0, the bot answers nobody. Keep that?", default=False):
            break
    return {"MAX_MONTHLY_DOLLARS": typed.strip("$ ")} if typed or "MAX_MONTHLY_DOLLARS" in env else {}


def _knowledge(env: Mapping[str, str]) -> dict[str, str]:
    if not _uses_the_environment():
        return {}
    question = "   A folder or a web address with documents for it to answer from"
    default = env.get("KNOWLEDGE", "")
    while (place := ask_optional(question, default)) and (fault := _fault_of_knowledge(place)):
        complain(fault)
    return {"KNOWLEDGE": place} if place or default else {}


def _fault_of_knowledge(place: str) -> str:
    if place.lower().startswith(("http://", "https://")):
        return ""
    folder = Path(place).expanduser()
    if not folder.is_dir():
        return f"There is no folder {folder.absolute()}. A web address has to begin with https://."
    try:
        files = list_folder(folder).files
    except OSError as error:
        return f"That folder cannot be read: {error.strerror}."
    return "" if any(is_a_page(path, is_in_a_site=True) for path in files) else "That folder has no documents."


def _encryption(env: Mapping[str, str]) -> dict[str, str]:
    if "DATABASE_KEY" in env or sqlite_path(Settings.of(env).database_url) is None:
        return {}
    console.print("   Discord's terms ask you to encrypt the database (DATABASE_KEY).")
    if find_spec("sqlcipher3") is None:
        console.print('   For that, run pip install ".[encryption]" in the project\'s folder.', markup=False)
    elif Confirm.ask("   Encrypt it, with a new key?", default=False):
        console.print(f"   The key is in {ENV_FILE}. Keep a copy of it elsewhere: without it, the data is lost.")
        return {"DATABASE_KEY": secrets.token_urlsafe(32)}
    return {}


def _token(current: str) -> tuple[str, str]:
    while True:
        token = secret("   Bot token", current)
        try:
            application = asyncio.run(login.fetch_application(token))
            current = token
            login.check_intent(application)
        except SetupError as error:
            complain(error if token else "A token is needed.")
        else:
            console.print(f"   That is the bot {application.name}.", style="green", markup=False)
            return token, invite_link(application.id)
