"""Loads the settings and the config file into one checked `Config`, or says exactly what is wrong with them."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from dotenv.parser import Binding
from pydantic import ValidationError

from bot.config.agents import agents_from
from bot.config.env_checks import check_limits, check_names
from bot.config.env_file import read_env_file, read_environment, variables_of
from bot.config.schema import ConfigFile, McpTable, ProviderTable
from bot.config.services import collections_in, embeddings_in, openai_compatible_provider, unused_setting_warnings
from bot.config.settings import Settings
from bot.config.vendors import (
    DEFAULT_ENDPOINTS,
    agent_names_from_environment,
    providers_from_environment,
    tables_from_environment,
)
from bot.domain.agents import Agent, Provider, Transcription
from bot.domain.errors import SetupError
from bot.domain.knowledge import Embeddings, KnowledgeSource
from bot.domain.text import Json

CONFIG_FILE = Path("threadwise.toml")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"key|token|secret|password|authorization|cookie", re.IGNORECASE)


@dataclass(frozen=True)
class Config:
    """Holds everything that the owner has set, checked and with its variables resolved."""

    settings: Settings
    agents: Mapping[str, Agent]  # the default comes first
    mcp: Mapping[str, McpTable]
    secrets: frozenset[str] = field(repr=False)
    used_variables: frozenset[str] = frozenset()  # those that providers and MCP servers name
    warnings: tuple[str, ...] = ()
    knowledge: tuple[KnowledgeSource, ...] = ()
    embeddings: Embeddings | None = None
    transcription: Transcription | None = None
    agents_with_default_tools: frozenset[str] = frozenset()  # the names of those whose tools the owner has not chosen


def load_config() -> Config:
    bindings = [*read_env_file(), *read_environment()]
    env = variables_of(bindings)
    settings = _settings(bindings, env)
    config = build_config(settings, read_tables(settings.config_file), env)
    return replace(config, warnings=(*config.warnings, *check_names(bindings, env, config.used_variables)))


def load_settings() -> Settings:
    bindings = [*read_env_file(), *read_environment()]
    return _settings(bindings, variables_of(bindings))


def _settings(bindings: Sequence[Binding], env: Mapping[str, str]) -> Settings:
    check_limits(bindings, env)
    try:
        return Settings.of(env)
    except ValidationError as error:
        raise SetupError(f"Mend these settings, in the environment or .env:\n{_faults(error, upper=True)}") from None


def build_config(settings: Settings, tables: Json, env: Mapping[str, str]) -> Config:
    written = _checked(tables)
    file = _checked(_with_the_environment(written, tables, env))
    from_environment = file.agents.keys() - written.agents.keys()
    if not file.agents:
        raise SetupError(f"{CONFIG_FILE} has providers but no agent. Add an [agents.NAME] table.")
    default = file.default_agent or next(iter(file.agents))
    if default not in file.agents:
        raise SetupError(f"default_agent is `{default}`, but the agents are: {', '.join(file.agents)}.")

    variables = _Variables(env)
    providers = {name: _provider(name, table, variables) for name, table in file.providers.items()}
    agents = agents_from(file.agents, default, providers)
    mcp = {name: _mcp(name, table, variables) for name, table in file.mcp.items()}
    secrets = {settings.discord_token, urlsplit(settings.database_url).password or ""}
    secrets |= {settings.database_key, settings.database_old_key}
    secrets |= {env.get(variable, "") for _, variable in DEFAULT_ENDPOINTS.values()}
    folder = (settings.config_file or CONFIG_FILE).parent
    transcription = None
    if speech := file.transcription:
        provider = openai_compatible_provider(speech.provider, providers, "transcription")
        transcription = Transcription(provider, speech.model, speech.price)
    return Config(
        settings,
        agents,
        mcp,
        secrets=frozenset(filter(None, secrets | variables.secrets)),
        used_variables=frozenset(variables.used),
        warnings=(
            *_replaced_agents(file, env),
            *unused_setting_warnings(file, env, has_env_agents=bool(from_environment)),
        ),
        knowledge=collections_in(file, folder),
        embeddings=embeddings_in(file.embeddings, settings.embeddings, providers, folder),
        transcription=transcription,
        agents_with_default_tools=frozenset(
            name for name in from_environment if "TOOLS" not in env and agents[name].abilities.models
        ),
    )


def _with_the_environment(written: ConfigFile, tables: Json, env: Mapping[str, str]) -> Json:
    """Add to the file's tables the agents from the environment, or else just those of its providers that they name."""
    named = {table.provider for table in (*written.agents.values(), written.embeddings, written.transcription) if table}
    if written.keep_env_agents or (not written.agents and written.providers.keys() <= named):
        return tables_from_environment(env, tables)
    borrowed = {name: table for name, table in providers_from_environment(env).items() if name in named}
    return tables | {"providers": borrowed | tables.get("providers", {})}


def _replaced_agents(file: ConfigFile, env: Mapping[str, str]) -> list[str]:
    """Warn of the agents that the environment would give but for the config file, until the owner has chosen."""
    gone = [name for name in agent_names_from_environment(env).values() if name not in file.agents]
    if not gone or file.keep_env_agents is not None:
        return []
    return [
        f"The agents in the config file replace those from the environment, so these are gone: {', '.join(gone)}. "
        "To keep them, put `keep_env_agents = true` on the file's first line. With `false`, this is not said again."
    ]


def _checked(tables: Json) -> ConfigFile:
    try:
        return ConfigFile.model_validate(tables)
    except ValidationError as error:
        raise SetupError(f"Mend the configuration ({CONFIG_FILE}, or else .env):\n{_faults(error)}") from None


def read_tables(path: Path | None) -> Json:
    """Read this config file, or with None the usual one, which need not exist."""
    if path is None and not CONFIG_FILE.exists():
        return {}
    path = path or CONFIG_FILE
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read {path}, which must be TOML in UTF-8: {error}") from None


def _faults(error: ValidationError, *, upper: bool = False) -> str:
    # Not str(error): that repeats the input, which may be a secret.
    lines = []
    for fault in error.errors():
        if upper and fault["type"] == "literal_error" and len(fault["loc"]) > 1:
            continue  # the word that a setting takes besides numbers, for which the other fault speaks
        place = ".".join(map(str, fault["loc"][: 1 if upper else 5]))
        text = fault["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list in [brackets]")
        lines.append(f"  {place.upper() if upper else place}: {text}" if place else f"  {text}")
    return "\n".join(lines)


@dataclass
class _Variables:
    """Looks variables up for the config file, and notes which values must never be shown."""

    env: Mapping[str, str] = field(repr=False)
    secrets: set[str] = field(default_factory=set, repr=False)
    used: set[str] = field(default_factory=set)

    def secret(self, variable: str, place: str) -> str:
        value = self.env.get(variable.upper())
        if value is None:
            # Someone may have put the key itself where its variable's name belongs.
            name = variable if re.fullmatch(r"[A-Z][A-Z\d_]*", variable) else "the variable that it names"
            raise SetupError(f"{place} needs {name}. Set that in the environment or .env.")
        self.used.add(variable.upper())
        self.secrets.add(value)
        return value

    def expand(self, text: str, place: str) -> str:
        return _VARIABLE.sub(lambda found: self.secret(found[1], place), text)

    def expand_all(self, table: Mapping[str, str], place: str) -> dict[str, str]:
        expanded = {name: self.expand(value, place) for name, value in table.items()}
        self.secrets |= {value.rpartition(" ")[2] for name, value in expanded.items() if _SECRET_NAME.search(name)}
        return expanded


def _provider(name: str, table: ProviderTable, variables: _Variables) -> Provider:
    home, usual_variable = DEFAULT_ENDPOINTS[table.kind]
    base_url = str(table.base_url or home)  # an agent's own address stays as it is, since a final slash matters there
    if home:
        base_url = base_url.rstrip("/")
    elif not base_url and table.kind != "demo":
        raise SetupError(f"providers.{name} needs base_url: the agent's address.")
    # A vendor's key goes to another address only if the owner names it.
    variable = usual_variable if table.api_key_env is None and base_url == home else table.api_key_env
    key = variables.secret(variable, f"providers.{name}.api_key_env") if variable else ""
    headers = variables.expand_all(table.headers, f"providers.{name}.headers")
    if not all(value.isascii() and value.isprintable() for value in (key, *headers.values())):
        raise SetupError(f"The key or a header of providers.{name} has a line break or an unusual character in it.")
    variables.secrets |= {value for label, value in parse_qsl(urlsplit(base_url).query) if _SECRET_NAME.search(label)}
    return Provider(name, table.kind, base_url, key, headers, table.max_concurrent)


def _mcp(name: str, table: McpTable, variables: _Variables) -> McpTable:
    place = f"mcp.{name}"
    client_secret = variables.expand(table.client_secret, place)
    variables.secrets.add(client_secret)
    return McpTable(
        command=table.command,
        args=tuple(variables.expand(argument, place) for argument in table.args),
        env=variables.expand_all(table.env, place),
        url=variables.expand(table.url, place),
        headers=variables.expand_all(table.headers, place),
        oauth=table.oauth,
        client_id=variables.expand(table.client_id, place),
        client_secret=client_secret,
    )
