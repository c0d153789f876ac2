"""Asks for an agent's name and instructions in `setup`, and adds a further agent to the config file."""

import re
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

import tomli_w
from rich.prompt import Prompt

from bot.app import feature_default_tools
from bot.cli.questions import ask, complain, console
from bot.config.load import read_tables
from bot.config.vendors import providers_from_environment, tables_from_environment, tool_names
from bot.domain.errors import SetupError
from bot.domain.text import Json, folded

_NAME = re.compile(r"[\w-]{1,32}")


def ask_for_a_name(default: str, taken: Collection[str]) -> str:
    while True:
        name = ask("   The agent's name, by which members pick it", default)
        if not _NAME.fullmatch(name):
            complain("A name has up to 32 letters, digits and dashes, and no spaces.")
        elif folded(name) in map(folded, taken):
            complain("Another agent has that name.")
        else:
            return name


def ask_for_instructions(default: str) -> str:
    console.print("   Instructions say how it answers, such as: You help with our game. Keep it short.")
    question = f"   Its instructions, on one line (Enter {'keeps them' if default else 'skips'})"
    while "${" in (typed := Prompt.ask(question, default=default, show_default=bool(default))):
        complain("In a setting, ${…} stands for another setting's value. Write that part in another way.")
    return typed


def with_agent(
    path: Path, name: str, instructions: str, choice: Mapping[str, str], env: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """Return the config file's text with one more agent, and the variables that this needs in `.env`.

    `choice` has the variables that would give this agent if they were the whole environment. The agents that there
    are stay as they are, and so do the file's comments.
    """
    before = read_tables(path) if path.exists() else {}
    if before.get("knowledge") and not before.get("agents"):
        raise SetupError(f"{path} has knowledge for all agents. Add the agent there by hand, and list what it may use.")
    chosen = {variable: value for variable, value in choice.items() if value}
    (agent,) = tables_from_environment(chosen, {})["agents"].values()
    agent["instructions"] = instructions
    keeps_the_environment = before.get("keep_env_agents", not before.get("agents"))
    if "tools" in agent:
        agent["tools"] = tool_names(env["TOOLS"]) if "TOOLS" in env else [*agent["tools"], *feature_default_tools()]
        agent["knowledge"] = ["knowledge"] if keeps_the_environment and "KNOWLEDGE" in env else []
    added: Json = {"agents": {name: {key: value for key, value in agent.items() if value}}}
    variables = {}
    if not _is_the_environments(agent["provider"], chosen, env) or agent["provider"] in before.get("providers", {}):
        own_name = f"{name}-provider"
        provider = providers_from_environment(chosen)[agent["provider"]]
        if key_variable := provider["api_key_env"]:
            provider["api_key_env"] = _unused_variable(env)
            variables[provider["api_key_env"]] = chosen[key_variable]
        added["agents"][name]["provider"] = own_name
        added = {"providers": {own_name: {key: value for key, value in provider.items() if value is not None}}} | added
    text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    if keeps_the_environment and "keep_env_agents" not in before:
        text = f"keep_env_agents = true  # the agents from .env stay, and the first of them is the default\n{text}"
    return f"{text}\n{tomli_w.dumps(added)}", variables


def _is_the_environments(provider: str, chosen: Mapping[str, str], env: Mapping[str, str]) -> bool:
    names = (f"{provider.upper()}_API_KEY", f"{provider.upper()}_BASE_URL")
    return all(chosen.get(name, "").rstrip("/") == env.get(name, "").rstrip("/") for name in names)


def _unused_variable(env: Mapping[str, str]) -> str:
    return next(name for number in count(2) if (name := f"PROVIDER_{number}_API_KEY") not in env)
