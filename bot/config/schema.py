"""Defines the tables and keys of `threadwise.toml` as pydantic models."""

from difflib import get_close_matches
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, HttpUrl, PositiveFloat, PositiveInt, model_validator

from bot.domain.agents import MIN_CONTEXT_TOKENS, Agent
from bot.domain.kinds import Kind
from bot.domain.text import Json
from bot.store.knowledge import languages

Dollars = Annotated[float, Field(ge=0, le=1e6, allow_inf_nan=False)]
Url = Annotated[HttpUrl, AfterValidator(str)]


class Table(BaseModel):
    """Serves as the base of every table in the file. An unknown key is an error, with a guess at what was meant."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                near = get_close_matches(key, cls.model_fields, n=1)
                hint = f"Did you mean `{near[0]}`?" if near else f"The keys are: {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown key `{key}`. {hint}")
        return table


class ProviderTable(Table):
    """Validates `[providers.NAME]`, which says where a provider is and how to log in there."""

    kind: Kind
    base_url: Url | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    max_concurrent: PositiveInt | None = None


class RatesTable(Table):
    """Validates a model's price, in dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class AgentTable(Table):
    """Validates `[agents.NAME]`, which gives an agent its provider, model, instructions and tools."""

    provider: str
    description: str = ""
    model: str = ""
    models: tuple[str, ...] | Literal["*"] = ()
    instructions: str = ""
    params: Json = {}
    agent_id: str = ""
    server_tools: tuple[str | Json, ...] = ()
    tools: tuple[str, ...] = ()
    approve: tuple[str, ...] = ()
    auto_approve: tuple[str, ...] = ()
    max_tool_rounds: PositiveInt = Agent.max_tool_rounds
    stream: bool = Agent.stream
    vision: bool = Agent.vision
    context_tokens: int = Field(Agent.context_tokens, ge=MIN_CONTEXT_TOKENS)
    idle_timeout: PositiveFloat = Agent.idle_timeout
    fallback: tuple[str, ...] = ()
    fallback_after: float = Field(Agent.fallback_after, gt=0, allow_inf_nan=False)
    roles: tuple[str, ...] = ()
    knowledge: tuple[str, ...] = ()
    extendable: bool = Agent.extendable
    price: RatesTable | None = None
    prices: dict[str, RatesTable] = {}


class McpTable(Table):
    """Validates `[mcp.NAME]`, which names an MCP server by either a command or a URL."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field({}, repr=False)
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    oauth: bool = False
    client_id: str = ""
    client_secret: str = Field("", repr=False)

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if self.command and (self.oauth or self.client_id or self.client_secret):
            raise ValueError("a login is for a `url`. A program gets its keys through `env`")
        if self.client_secret and not self.client_id:
            raise ValueError("`client_secret` needs `client_id`")
        if self.client_id and not (self.client_secret or self.oauth):
            raise ValueError("`client_id` needs `client_secret`, or `oauth = true`")
        return self

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


def _known_language(locale: str) -> str:
    if locale and languages.code_of(locale) not in languages.KNOWN:
        raise ValueError(f"give one of {', '.join(sorted(languages.KNOWN))}, or leave it out for any other language")
    return locale


class KnowledgeTable(Table):
    """Validates `[knowledge.NAME]`, which names a collection of knowledge by either a path or a URL."""

    path: str = ""
    url: Url | None = None
    link: Annotated[str, Field(pattern=r"^https?://\S+$")] = ""
    language: Annotated[str, AfterValidator(_known_language)] = ""
    include: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    exclude: tuple[Annotated[str, Field(min_length=1)], ...] = ()

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("give either `path` or `url`")
        if self.url and "@" in urlsplit(str(self.url)).netloc:
            raise ValueError("`url` cannot hold a login, since every citation would show it")
        if self.link and self.url:
            raise ValueError("`link` is for a `path`: a site's pages are cited under their own addresses")
        return self


class EmbeddingsTable(Table):
    """Validates `[embeddings]`, which chooses the model for search by meaning."""

    model_config = ConfigDict(str_strip_whitespace=False)  # a prefix ends in a space

    model: str = Field(min_length=1)
    provider: str = ""
    query_prefix: str = ""
    passage_prefix: str = ""


class TranscriptionTable(Table):
    """Validates `[transcription]`, which chooses the model that turns recordings into text."""

    provider: str
    model: str = Field(min_length=1)
    price: Dollars | None = None


class ConfigFile(Table):
    """Validates the top level of `threadwise.toml`."""

    default_agent: str = ""
    keep_env_agents: bool | None = None
    providers: dict[str, ProviderTable] = {}
    agents: dict[str, AgentTable] = {}
    mcp: dict[str, McpTable] = {}
    knowledge: dict[str, KnowledgeTable] = {}
    embeddings: EmbeddingsTable | None = None
    transcription: TranscriptionTable | None = None
