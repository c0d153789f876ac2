"""Lists the kinds of provider, and declares what an agent of each kind can do. Other code asks here, not by name."""

from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["holoworld", "assistive", "openai", "openai-responses", "anthropic", "ag-ui", "a2a", "demo"]


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """Says what the bot can give to an agent of one kind, and what such an agent does by itself."""

    instructions: bool = True  # it obeys a system prompt
    tools: bool = True  # it can call the tools that the bot runs
    knowledge: bool = True  # it can be given passages to cite
    summaries: bool = True  # it can condense a long thread, which takes instructions and no tools of its own
    models: bool = True  # a request names the model, and may name tools for the provider to run
    pictures: bool = True
    most_tools: int | None = None  # that the vendor takes in one request, if it has said
    runs_own_tools: bool = False  # any request that it has accepted may have changed something


_HOSTED_AGENT = Abilities(
    instructions=False, tools=False, knowledge=False, summaries=False, models=False, runs_own_tools=True
)
ABILITIES: dict[Kind, Abilities] = {
    "openai": Abilities(most_tools=128),
    "openai-responses": Abilities(),
    "anthropic": Abilities(),
    "assistive": Abilities(),
    "holoworld": replace(_HOSTED_AGENT, pictures=False),
    "ag-ui": replace(_HOSTED_AGENT, tools=True),
    "a2a": _HOSTED_AGENT,
    "demo": Abilities(summaries=False, models=False),
}
