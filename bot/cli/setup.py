"""Implements the `setup` command, which leads the owner from nothing to a running bot, one question at a time."""

import asyncio
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

from dotenv import set_key
from rich.console import Console
from rich.prompt import Confirm, Prompt

from bot.cli.probes import list_models, try_agent
from bot.config.env_file import ENV_FILE, bare, environment, name_of, read_env_file
from bot.config.load import CONFIG_FILE, build_config
from bot.config.settings import Settings
from bot.config.vendors import DEFAULT_MODELS
from bot.discord_ui import login
from bot.discord_ui.permissions import invite_link
from bot.domain.agents import Agent
from bot.domain.errors import ProviderError, SetupError, ThreadwiseError
from bot.engines.urls import sqlite_path

console = Console(highlight=False, soft_wrap=True)
_LISTED = 12
_TOKEN_STEPS = f"""
[bold]1. The Discord bot[/]
   Open {login.PORTAL} and press [bold]New Application[/].
   Under [bold]Bot[/], switch on [bold]Message Content Intent[/] and save.
   On the same page, press [bold]Reset Token[/] and copy the token."""


@dataclass(frozen=True)
class _ProviderOption:
    """Describes one entry in the menu of providers that `setup` offers."""

    name: str
    agent: str = "openai"  # the agent that the environment then gives, and the prefix of its variables
    base_url: str | None = None  # empty if the owner has to give it
    local: bool = False
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}, {self.note}" if self.note else self.name


_PROVIDER_OPTIONS = (
    _ProviderOption("OpenAI"),
    _ProviderOption("Anthropic", "anthropic"),
    _ProviderOption("OpenRouter", base_url="https://openrouter.ai/api/v1"),
    _ProviderOption("Google Gemini", base_url="https://generativelanguage.googleapis.com/v1beta/openai"),
    _ProviderOption("Ollama", base_url="http://localhost:11434/v1", local=True, note="on this machine"),
    _ProviderOption("LM Studio", base_url="http://localhost:1234/v1", local=True, note="on this machine"),
    _ProviderOption("llama.cpp", base_url="http://localhost:8080/v1", local=True, note="on this machine"),
    _ProviderOption("Another server", base_url="", note="OpenAI-compatible"),
    _ProviderOption("Assistive", "assistive"),
    _ProviderOption("Holoworld", "holoworld"),
    _ProviderOption("None for now: keep what is set up, or use the scripted demo agent", ""),
)


def first_choice() -> str:
    console.print("[bold]Welcome to Threadwise.[/] There is no Discord token yet.")
    options = ("Set the bot up, step by step", "Chat in this terminal right away")
    return ("setup", "chat")[_choose("What would you like to do?", options)]


def set_up() -> bool:
    """Asks the set-up questions and saves the answers in `.env`. Returns True if the owner wants the bot started."""
    console.print(_TOKEN_STEPS)
    token, link = _token(environment().get("DISCORD_TOKEN", ""))
    save({"DISCORD_TOKEN": token})
    console.print("\n[bold]2. The model[/]")
    if CONFIG_FILE.exists():
        console.print(f"   Agents in {CONFIG_FILE}, if it has any, are used instead of this choice.")
    save(_provider())
    console.print("\n[bold]3. Knowledge and encryption[/]")
    save(_extras(environment()))
    console.print(
        f"\n[bold]4. Invite the bot[/]\n   The settings are saved in {ENV_FILE}. Open this link:\n   {link}\n"
    )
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


def _extras(env: Mapping[str, str]) -> dict[str, str]:
    """Asks about knowledge and encryption, and returns the variables to save.

    The questions are skipped unless the input is a terminal, so that a script's answers keep their order.
    """
    console.print("   Agents can answer from a folder or a site of yours (KNOWLEDGE).")
    console.print("   Discord's terms ask you to encrypt the database (DATABASE_KEY).")
    values: dict[str, str] = {}
    if not sys.stdin.isatty():
        return values
    if not CONFIG_FILE.exists() and (
        place := _ask("   A folder or an address (Enter skips)", env.get("KNOWLEDGE", ""))
    ):
        values["KNOWLEDGE"] = place
    if "DATABASE_KEY" in env or sqlite_path(Settings.of(env).database_url) is None:
        return values
    if find_spec("sqlcipher3") is None:
        console.print('   For that, run pip install ".[encryption]" in the project\'s folder.', markup=False)
    elif Confirm.ask("   Encrypt it, with a new key?", default=False):
        values["DATABASE_KEY"] = secrets.token_urlsafe(32)
        console.print(f"   The key is in {ENV_FILE}. Keep a copy of it elsewhere: without it, the data is lost.")
    return values


def _token(current: str) -> tuple[str, str]:
    while True:
        token = _secret("   Bot token", current)
        try:
            application = asyncio.run(login.fetch_application(token))
            current = token
            login.check_intent(application)
        except SetupError as error:
            _complain(error if token else "A token is needed.")
        else:
            console.print(f"   That is the bot {application.name}.", style="green", markup=False)
            return token, invite_link(application.id)


def _provider() -> dict[str, str]:
    while True:
        offer = _PROVIDER_OPTIONS[_choose("Who provides it?", [offer.label for offer in _PROVIDER_OPTIONS])]
        if not offer.agent:
            return {}
        try:
            values = _details(offer)
            console.print("   Trying it…")
            asyncio.run(try_agent(_agent(offer, values)))
        except ThreadwiseError as error:
            _complain(f"{error} Is the server running, at that address?" if offer.local else error)
        else:
            console.print("   It answers.", style="green")
            return values


def _details(offer: _ProviderOption) -> dict[str, str]:
    env = environment()
    prefix = offer.agent.upper()
    values: dict[str, str] = {}
    if offer.agent == "openai":
        asks = offer.local or offer.base_url == ""
        address = _ask("   The server's address", offer.base_url or "") if asks else offer.base_url
        values["OPENAI_BASE_URL"] = address or ""
    # A key that is already there is kept only for the address that it was given for.
    same_address = values.get("OPENAI_BASE_URL", "") == env.get(f"{prefix}_BASE_URL", "")
    current = env.get(f"{prefix}_API_KEY", "") if same_address else ""
    if not same_address and f"{prefix}_API_KEY" in env and not Confirm.ask("   Replace the other provider's key?"):
        raise SetupError("It is kept. To use both providers, list them in threadwise.toml.")
    values[f"{prefix}_API_KEY"] = current if offer.local else _secret("   API key", current)
    if offer.agent == "holoworld":
        return values | {"HOLOWORLD_AGENT_ID": _ask("   The agent's id", "")}
    agent = _agent(offer, values | {f"{prefix}_MODEL": "unknown"})
    return values | {
        f"{prefix}_MODEL": _model(agent, "" if offer.base_url is not None else DEFAULT_MODELS[offer.agent])
    }


def _model(agent: Agent, default: str) -> str:
    try:
        models = asyncio.run(list_models(agent.provider))
    except ProviderError as error:
        if error.transient:
            raise
        models = []  # not every server has a list; trying the model will tell
    if 0 < len(models) <= _LISTED and default not in models:
        return models[_choose("Which model?", models)]
    if models:
        console.print(f"   It has {len(models)} models, such as {', '.join(models[:5])}.", markup=False)
    return _ask("   Model", default)


def _agent(offer: _ProviderOption, values: Mapping[str, str]) -> Agent:
    agents = build_config(Settings.of({}), {}, {name: value for name, value in values.items() if value}).agents
    if offer.agent not in agents:
        raise SetupError("That provider needs a key or an address.")
    agent = agents[offer.agent]
    return replace(agent, provider=replace(agent.provider, name=offer.name))  # for error messages


def _choose(question: str, options: Sequence[str]) -> int:
    for number, option in enumerate(options, 1):
        console.print(f"   {number:>2}  {option}", markup=False)
    numbers = [str(number) for number in range(1, len(options) + 1)]
    return int(Prompt.ask(f"   {question}", choices=numbers, show_choices=False, default="1")) - 1


def _ask(label: str, default: str) -> str:
    return bare(Prompt.ask(label, default=default, show_default=bool(default)))


def _secret(label: str, current: str) -> str:
    hint = "Enter keeps the present one" if current else "it stays unseen"
    return bare(Prompt.ask(f"{label} ({hint})", password=sys.stdin.isatty())) or current


def _complain(error: object) -> None:
    console.print(f"   {error}", style="red", markup=False)
