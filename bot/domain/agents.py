"""Defines what the owner configures for members to talk to: providers, and the agents that run on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import urlsplit

from bot.domain.kinds import ABILITIES, Abilities, Kind
from bot.domain.money import Price
from bot.domain.text import Json
from bot.domain.tools import Tool, matches

MIN_CONTEXT_TOKENS = 500


@dataclass(frozen=True)
class Provider:
    """Describes a service that runs models: its kind of API, its address and its key."""

    name: str
    kind: Kind
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_concurrent: int | None = None

    @property
    def may_cut_requests(self) -> bool:
        """Says whether the provider may silently drop the start of a long request, as some compatible servers do."""
        return self.kind in ("openai", "openai-responses") and urlsplit(self.base_url).hostname != "api.openai.com"


@dataclass(frozen=True)
class Transcription:
    """Names the model that turns speech into text, with its provider and its price."""

    provider: Provider
    model: str
    price: float | None = None  # in dollars a minute


@dataclass(frozen=True)
class Agent:
    """Describes a model with its instructions, tools and limits, under a name that members can pick."""

    name: str
    provider: Provider
    description: str = ""
    model: str = ""  # empty where the provider offers no choice
    models: tuple[str, ...] | Literal["*"] = ()
    instructions: str = ""
    params: Json = field(default_factory=dict)
    agent_id: str = ""
    server_tools: tuple[str | Json, ...] = ()
    tools: tuple[str, ...] = ()
    approve: tuple[str, ...] = ()
    auto_approve: tuple[str, ...] = ()  # tools that run unasked, though they say that they may destroy something
    max_tool_rounds: int = 8
    stream: bool = True
    vision: bool = False
    context_tokens: int = 64_000
    idle_timeout: float = 600
    fallback: tuple[str, ...] = ()  # the names of the agents that answer when its provider fails
    fallback_after: float = 60  # seconds of silence
    roles: tuple[str, ...] = ()
    price: Price | None = None  # of each of its models that has none of its own
    prices: Mapping[str, Price] = field(default_factory=dict)  # by model
    extendable: bool = True
    knowledge: tuple[str, ...] = ()  # the names of the owner's collections
    role_id: int = 0  # a role that a server requires in addition to `roles`
    matches_role_names: bool = True  # false in a server where strangers could make a role of any name

    @property
    def role_names(self) -> list[str]:
        """Returns the entries of `roles` that are names rather than ids."""
        return [role for role in self.roles if not role.isdigit()]

    @property
    def abilities(self) -> Abilities:
        return ABILITIES[self.provider.kind]

    @property
    def acts_at_its_provider(self) -> bool:
        """Says whether the provider runs tools with side effects, so that an accepted request must not be repeated."""
        has_remote_mcp = "mcp" in map(server_tool_name, self.server_tools) or "mcp_servers" in self.params
        return self.abilities.runs_own_tools or has_remote_mcp

    @property
    def can_be_a_base(self) -> bool:
        return self.extendable and self.abilities.instructions

    def lists(self, tool_name: str) -> bool:
        """Tell whether the agent's `tools` has this name, or a pattern for it."""
        return matches(tool_name, self.tools)

    def holds_for_approval(self, tool: Tool) -> bool:
        """Tell whether each call of the tool waits for a moderator, whatever a server's own rules say."""
        return matches(tool.name, self.approve) or (tool.may_destroy and not matches(tool.name, self.auto_approve))

    def offers(self, model: str) -> bool:
        return model == self.model or self.models == "*" or model in self.models


@dataclass(frozen=True)
class CustomAgent:
    """Describes an agent that a server has defined.

    What it does not set comes from its base, an agent of the owner's.
    """

    name: str
    base: str
    description: str = ""
    model: str = ""
    role_id: int = 0
    instructions: str = ""

    def over(self, base: Agent) -> Agent:
        return replace(
            base,
            name=self.name,
            description=self.description,
            model=self.model if self.model and base.offers(self.model) else base.model,
            models="*" if base.models == "*" else (base.model, *base.models),
            instructions=f"{base.instructions}\n\n{self.instructions}".strip(),
            role_id=self.role_id,
            extendable=False,
        )


def server_tool_name(tool: str | Json) -> str:
    """Returns the name of a provider-side tool, which is configured by name or as the table that its API takes."""
    return tool if isinstance(tool, str) else str(tool.get("name") or tool.get("type"))
