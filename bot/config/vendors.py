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
_VENDORS: tuple[Kind, ...] = ("anthropic", "assistive", "holoworld")  # whose provider has the name of its kind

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
    "AGENT_NAME",
    "INSTRUCTIONS",
    "TOOLS",
    "VISION",
    "CONTEXT_TOKENS",
    "KNOWLEDGE",
    "TRANSCRIPTION_MODEL",
)


def providers_from_environment(env: Mapping[str, str]) -> Json:
    """Return a `[providers.NAME]` table for each provider that the environment sets up, the default first."""
    base_url = env.get("OPENAI_BASE_URL")
    kinds: dict[str, Kind] = {}
    if base_url and urlsplit(base_url).hostname != "api.openai.com":
        kinds["openai"] = "openai"
    elif base_url or "OPENAI_API_KEY" in env:
        kinds["openai"] = "openai-responses"
    kinds |= {kind: kind for kind in _VENDORS if DEFAULT_ENDPOINTS[kind][1] in env}
    tables = {}
    for name, kind in kinds.items():
        variable = DEFAULT_ENDPOINTS[kind][1]
        address = base_url if name == "openai" else None
        tables[name] = {"kind": kind, "base_url": address, "api_key_env": variable if variable in env else ""}
    return tables


def agent_names_from_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the name of the agent that each of those providers gives. AGENT_NAME renames the first."""
    names = {provider: provider for provider in providers_from_environment(env)}
    if names and "AGENT_NAME" in env:
        names[next(iter(names))] = env["AGENT_NAME"]
    return names


def tables_from_environment(env: Mapping[str, str], file: Json) -> Json:
    """Put one agent for each provider that the environment sets up in front of a config file's own agents."""
    if ("HOLOWORLD_API_KEY" in env) != ("HOLOWORLD_AGENT_ID" in env):
        raise SetupError("Holoworld needs both HOLOWORLD_API_KEY and HOLOWORLD_AGENT_ID. Set the missing one.")
    providers = providers_from_environment(env)
    names = agent_names_from_environment(env)
    own_agents = file.get("agents", {})
    if len({*names.values(), *own_agents}) < len(names) + len(own_agents):
        raise SetupError(
            f"Two agents have the same name. The environment gives {', '.join(names.values())}. "
            "Change AGENT_NAME, or the name of the agent in the config file."
        )
    of_services = {file.get(service, {}).get("provider") for service in ("embeddings", "transcription")}
    if own_agents and (clash := providers.keys() & file.get("providers", {}).keys() - of_services):
        raise SetupError(
            f"[providers.{min(clash)}] would change an agent from the environment, whose provider has that name. "
            "Rename the table, or remove it to use the environment's."
        )
    vision = _vision(env)
    agents = {names[name]: _agent(name, table["kind"], vision, env) for name, table in providers.items()}
    is_demo = not (agents or own_agents)
    if is_demo:
        providers = {"demo": {"kind": "demo"}}
        description = "A scripted stand-in, not a model"
        agents = {"demo": {"provider": "demo", "description": description, "tools": ["calculator", *_chart()]}}
    collections = _knowledge(env, is_demo=is_demo and not file.get("knowledge"))
    all_collections = collections | file.get("knowledge", {})
    for agent in agents.values():
        agent |= _context_tokens(env)
        if agent["provider"] != "holoworld":  # beside agents of the file's own, its collections may be only theirs
            agent["knowledge"] = list(collections if own_agents else all_collections)
    tables = {
        "providers": providers | file.get("providers", {}),
        "agents": agents | own_agents,
        "knowledge": all_collections,
    }
    return _transcription(env, providers) | file | tables


def default_tools() -> list[str]:
    return [*BUILT_IN_TOOLS, *_chart()]


def _chart() -> list[str]:
    return ["chart"] if can_draw() else []


def _agent(provider: str, kind: Kind, vision: bool | None, env: Mapping[str, str]) -> Json:
    if kind == "holoworld":
        return {"provider": provider, "agent_id": env["HOLOWORLD_AGENT_ID"]}
    models = [model.strip() for model in env.get(f"{provider.upper()}_MODEL", "").split(",") if model.strip()]
    if kind == "openai" and not models:
        raise SetupError("OPENAI_BASE_URL is set, so set OPENAI_MODEL to one of that server's models.")
    return {
        "provider": provider,
        "model": models[0] if models else DEFAULT_MODELS[provider],
        "models": models if len(models) > 1 else [],
        "instructions": env.get("INSTRUCTIONS", ""),
        "tools": tool_names(env["TOOLS"]) if "TOOLS" in env else default_tools(),
        "vision": kind in ("openai-responses", "anthropic") if vision is None else vision,
        "server_tools": ["browsing"] if kind == "assistive" else [],
    }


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
