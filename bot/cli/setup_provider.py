"""Has the owner pick a provider and its models in `setup`, and tries them."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rich.prompt import Confirm

from bot.cli.probes import list_models, try_agent
from bot.cli.questions import ask, choose, choose_several, complain, console, secret
from bot.config.env_file import environment
from bot.config.load import build_config
from bot.config.settings import Settings
from bot.config.vendors import DEFAULT_MODELS
from bot.domain.agents import Agent
from bot.domain.errors import ProviderError, SetupError, ThreadwiseError

_LISTED = 12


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


def ask_for_a_provider(*, replaces_the_key: bool = True) -> dict[str, str]:
    """Ask until a provider answers, and return the variables that set it up. They are empty if none is chosen."""
    while True:
        offer = _PROVIDER_OPTIONS[choose("Who provides it?", [offer.label for offer in _PROVIDER_OPTIONS])]
        if not offer.agent:
            return {}
        try:
            values = _details(offer, replaces_the_key=replaces_the_key)
            console.print("   Trying it…")
            asyncio.run(try_agent(_agent(offer, values)))
        except ThreadwiseError as error:
            complain(f"{error} Is the server running, at that address?" if offer.local else error)
        else:
            console.print("   It answers.", style="green")
            return values


def _details(offer: _ProviderOption, *, replaces_the_key: bool) -> dict[str, str]:
    env = environment()
    prefix = offer.agent.upper()
    values: dict[str, str] = {}
    if offer.agent == "openai":
        asks = offer.local or offer.base_url == ""
        address = ask("   The server's address", offer.base_url or "") if asks else offer.base_url
        values["OPENAI_BASE_URL"] = address or ""
    # A key that is already there is kept only for the address that it was given for.
    same_address = values.get("OPENAI_BASE_URL", "").rstrip("/") == env.get(f"{prefix}_BASE_URL", "").rstrip("/")
    current = env.get(f"{prefix}_API_KEY", "") if same_address else ""
    loses_a_key = replaces_the_key and not same_address and f"{prefix}_API_KEY" in env
    if loses_a_key and not Confirm.ask("   Replace the other provider's key?"):
        raise SetupError("It is kept. To use both providers, run setup again and add an agent.")
    values[f"{prefix}_API_KEY"] = current if offer.local else secret("   API key", current)
    if offer.agent == "holoworld":
        return values | {"HOLOWORLD_AGENT_ID": ask("   The agent's id", "")}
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
        return ",".join(choose_several("Which model? For several, type 1,2. The first is the default", models))
    if models:
        console.print(f"   It has {len(models)} models, such as {', '.join(models[:5])}.", markup=False)
    return ask("   Model, or several with commas between", default)


def _agent(offer: _ProviderOption, values: Mapping[str, str]) -> Agent:
    agents = build_config(Settings.of({}), {}, {name: value for name, value in values.items() if value}).agents
    if offer.agent not in agents:
        raise SetupError("That provider needs a key or an address.")
    agent = agents[offer.agent]
    return replace(agent, provider=replace(agent.provider, name=offer.name))  # for error messages
