"""Turns the config file's `[agents.NAME]` tables into agents, and refuses the keys that an agent cannot use."""

from collections.abc import Mapping

from bot.config.schema import AgentTable
from bot.domain.agents import Agent, Provider
from bot.domain.errors import SetupError
from bot.domain.kinds import ABILITIES
from bot.domain.money import Price
from bot.domain.text import Json


def agents_from(tables: Mapping[str, AgentTable], default: str, providers: Mapping[str, Provider]) -> dict[str, Agent]:
    """Return the agents by name, with the default first."""
    for name, table in tables.items():
        others = [other for other in tables if other != name]
        if unknown := [other for other in table.fallback if other not in others]:
            raise SetupError(
                f"agents.{name}.fallback has `{unknown[0]}`, but the other agents are: {', '.join(others) or 'none'}."
            )
    return {name: _agent(name, tables[name], providers) for name in (default, *tables)}


def _agent(name: str, table: AgentTable, providers: Mapping[str, Provider]) -> Agent:
    provider = providers.get(table.provider)
    if provider is None:
        raise SetupError(
            f"agents.{name} uses `{table.provider}`, but there is no [providers.{table.provider}] table, "
            "and the environment sets up no provider of that name."
        )
    _check_keys(name, table, provider)
    model = table.model or (table.models[0] if table.models and table.models != "*" else "")
    if not model and ABILITIES[provider.kind].models:
        raise SetupError(f"agents.{name} needs a model.")
    # A function is listed by its import path, but called and approved by its name.
    fields: Json = dict(table) | {
        "provider": provider,
        "model": model,
        "fallback": tuple(dict.fromkeys(table.fallback)),
    }
    for key in ("approve", "auto_approve"):
        fields[key] = tuple(pattern.rpartition(":")[2] for pattern in fields[key])
    fields["price"] = Price(**dict(table.price)) if table.price else None
    fields["prices"] = {priced: Price(**dict(rates)) for priced, rates in table.prices.items()}
    return Agent(name, **fields)


def _check_keys(name: str, table: AgentTable, provider: Provider) -> None:
    abilities = ABILITIES[provider.kind]
    usable = {
        "instructions": abilities.instructions,
        "vision": abilities.pictures,
        "knowledge": abilities.knowledge,
        **dict.fromkeys(("model", "models", "server_tools"), abilities.models),
        **dict.fromkeys(("tools", "approve", "auto_approve"), abilities.tools),
    }
    wrong = [key for key, is_usable in usable.items() if getattr(table, key) and not is_usable]
    if wrong and abilities.runs_own_tools:  # the demo ignores what it cannot use
        raise SetupError(
            f"Remove {', '.join(wrong)} from agents.{name}: "
            f'for an agent of kind "{provider.kind}", that is set where the agent runs.'
        )
    if provider.kind == "holoworld" and not table.agent_id:
        raise SetupError(f"agents.{name} needs agent_id: the last part of the agent's address at Holoworld.")
    if provider.kind != "holoworld" and table.agent_id:
        raise SetupError(f"Remove agent_id from agents.{name}: only Holoworld agents have one.")
