"""Holds the defaults for each kind of provider, and builds agents from environment variables alone."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field, TypeAdapter, ValidationError

from bot.domain.agents import MIN_CONTEXT_TOKENS
from bot.domain.errors import SetupError
from bot.domain.kinds import Kind
from bot.domain.text import Json

BUILT_IN_TOOLS = ("calculator", "python", "web_search", "web_fetch")
AGENTS_WITH_TOOLS = ("openai", "anthropic", "assistive")  # of the agents from the environment, those that TOOLS is for

# The vendor's own address, and the variable that holds the key for it.
DEFAULT_ENDPOINTS: dict[Kind, tuple[str, str]] = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openai-responses": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "assistive": ("https://api.assistive.chat/v1", "ASSISTIVE_API_KEY"),
    "holoworld": ("https://holoworld-llm.com", "HOLOWORLD_API_KEY"),
    "ag-ui": ("", ""),
    "a2a": ("", ""),
    "demo": ("", ""),
}
DEFAULT_MODELS = {"openai": "gpt-6.2-sol", "anthropic": "claude-sonnet-5-6", "assistive": "gpt-4-turbo-tools"}
AGENT_VARIABLES = (
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OPENAI_MODEL",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_MODEL",
    "ASSISTIVE_API_KEY",
    "ASSISTIVE_MODEL",
    "HOLOWORLD_API_KEY",
    "HOLOWORLD_AGENT_ID",
    "TOOLS",
    "VISION",
    "CONTEXT_TOKENS",
    "KNOWLEDGE",
    "TRANSCRIPTION_MODEL",
)


def tables_from_environment(env: Mapping[str, str], file: Json) -> Json:
    """Complete a config file that has no agents, with one agent for each provider that the environment sets up."""
    providers: Json = {}
    agents: Json = {}

    def add(name: str, kind: Kind, base_url: str | None = None, **agent: object) -> None:
        variable = DEFAULT_ENDPOINTS[kind][1]
        providers[name] = {"kind": kind, "base_url": base_url, "api_key_env": variable if variable in env else ""}
        agents[name] = {"provider": name, **agent, **_context_tokens(env)}
        if name in DEFAULT_MODELS:
            agents[name] = {"model": env.get(f"{name.upper()}_MODEL", DEFAULT_MODELS[name])} | agents[name]

    chart = ["chart"] if can_draw() else []
    tools = tool_names(env["TOOLS"]) if "TOOLS" in env else [*BUILT_IN_TOOLS, *chart]
    vision = _vision(env)
    sees_if_asked = vision is True
    sees_unless_told = vision is not False
    base_url = env.get("OPENAI_BASE_URL")
    if base_url and urlsplit(base_url).hostname != "api.openai.com":
        if "OPENAI_MODEL" not in env:
            raise SetupError("OPENAI_BASE_URL is set, so set OPENAI_MODEL to one of that server's models.")
        add("openai", "openai", base_url, tools=tools, vision=sees_if_asked)
    elif base_url or "OPENAI_API_KEY" in env:
        add("openai", "openai-responses", base_url, tools=tools, vision=sees_unless_told)
    if "ANTHROPIC_API_KEY" in env:
        add("anthropic", "anthropic", tools=tools, vision=sees_unless_told)
    if "ASSISTIVE_API_KEY" in env:
        add("assistive", "assistive", tools=tools, vision=sees_if_asked, server_tools=["browsing"])
    if ("HOLOWORLD_API_KEY" in env) != ("HOLOWORLD_AGENT_ID" in env):
        raise SetupError("Holoworld needs both HOLOWORLD_API_KEY and HOLOWORLD_AGENT_ID. Set the missing one.")
    if "HOLOWORLD_API_KEY" in env:
        add("holoworld", "holoworld", agent_id=env["HOLOWORLD_AGENT_ID"])
    if not agents:
        add("demo", "demo", description="A scripted stand-in, not a model", tools=["calculator", *chart])
    knowledge = _knowledge(env, is_demo="demo" in agents and not file.get("knowledge")) | file.get("knowledge", {})
    for name in agents.keys() - {"holoworld"}:
        agents[name]["knowledge"] = list(knowledge)
    tables = {"providers": providers | file.get("providers", {}), "agents": agents, "knowledge": knowledge}
    return _transcription(env, providers) | file | tables


def _knowledge(env: Mapping[str, str], *, is_demo: bool) -> Json:
    if "://" in (place := env.get("KNOWLEDGE", "")):
        return {"knowledge": {"url": place}}
    if place:
        return {"knowledge": {"path": str(Path(place).expanduser().absolute())}}
    return {"demo": {"path": str(Path(__file__).with_name("demo_pages"))}} if is_demo else {}


def _transcription(env: Mapping[str, str], providers: Json) -> Json:
    if "TRANSCRIPTION_MODEL" not in env:
        return {}
    if "openai" not in providers:
        raise SetupError("TRANSCRIPTION_MODEL needs OPENAI_API_KEY or OPENAI_BASE_URL. Set one of them.")
    return {"transcription": {"provider": "openai", "model": env["TRANSCRIPTION_MODEL"]}}


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def tool_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    return [] if [name.lower() for name in names] == ["none"] else names


def _context_tokens(env: Mapping[str, str]) -> Json:
    if "CONTEXT_TOKENS" not in env:
        return {}
    try:
        tokens = TypeAdapter(Annotated[int, Field(ge=MIN_CONTEXT_TOKENS)]).validate_python(env["CONTEXT_TOKENS"])
    except ValidationError:
        raise SetupError(
            f"CONTEXT_TOKENS must be a whole number, at least {MIN_CONTEXT_TOKENS}. Mend it in the environment or .env."
        ) from None
    return {"context_tokens": tokens}


def _vision(env: Mapping[str, str]) -> bool | None:
    if "VISION" not in env:
        return None
    try:
        return TypeAdapter(bool).validate_python(env["VISION"])
    except ValidationError:
        raise SetupError("VISION must be true or false. Mend it in the environment or .env.") from None
