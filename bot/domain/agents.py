"""What the owner offers: providers, and the agents that run on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from bot.domain.money import Price
from bot.domain.text import Json

Kind = Literal["holoworld", "assistive", "openai", "openai-responses", "anthropic", "demo"]


@dataclass(frozen=True)
class Provider:
    """A service that runs models: its dialect, its address and its key."""

    name: str
    kind: Kind
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_concurrent: int | None = None


@dataclass(frozen=True)
class Transcription:
    """The model that turns speech into text."""

    provider: Provider
    model: str


@dataclass(frozen=True)
class Agent:
    """A model with its instructions, its tools and its limits, under a name that members can pick."""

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
    max_tool_rounds: int = 8
    stream: bool = True
    vision: bool = False
    context_tokens: int = 64_000
    idle_timeout: float = 600
    roles: tuple[str, ...] = ()
    price: Price | None = None  # of each of its models that has none of its own
    prices: Mapping[str, Price] = field(default_factory=dict)  # by model
    extendable: bool = True
    knowledge: tuple[str, ...] = ()  # the names of the owner's collections
    role_id: int = 0  # which a server asks for on top of `roles`

    @property
    def can_be_a_base(self) -> bool:
        return self.extendable and self.takes_instructions

    @property
    def takes_instructions(self) -> bool:
        """And tools and knowledge. A Holoworld agent has its own."""
        return self.provider.kind != "holoworld"

    def offers(self, model: str) -> bool:
        return model == self.model or self.models == "*" or model in self.models

    @property
    def can_summarise(self) -> bool:
        """A summary needs a model that follows instructions, with its tools switched off."""
        return self.provider.kind not in ("holoworld", "demo")


@dataclass(frozen=True)
class Layer:
    """A server's own agent. All that it does not say comes from its base, which is one of the owner's."""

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
    """A provider's own tool is configured by name, or as the table that its API takes."""
    return tool if isinstance(tool, str) else str(tool.get("name") or tool.get("type"))
