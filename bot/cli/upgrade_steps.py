"""Tells `doctor` which of the steps in docs/upgrading.md apply to this set-up."""

from collections.abc import AsyncIterator, Iterable, Iterator

from bot.backends.services import ProviderTranscriber
from bot.config.load import Config
from bot.core.wiring import Core
from bot.domain.agents import Agent
from bot.domain.guilds import Verdict
from bot.domain.rules import Limits
from bot.domain.tools import Toolbox, matches


async def steps_for(config: Config, core: Core, transcriber: ProviderTranscriber | None) -> AsyncIterator[str]:
    """Yield a line for each default that this owner may want to override."""
    verdicts = await core.served.verdicts()
    for line in _of_servers(config.agents.values(), core.limits, verdicts):
        yield line
    for agent in config.agents.values():
        if await core.prices.of(agent, agent.model) is None:
            yield (
                f"No price is known for the agent {agent.name}. Unless its provider reports costs, limits count it at "
                "a cautious price. Give it a `price`, which is { input = 0, output = 0 } if it is free."
            )
    if transcriber and transcriber.price is None:
        yield "Recordings have no known price, so limits count a cautious one. Set `price` in [transcription]."
    if not await core.served.was_upgraded():
        return
    if core.limits.paid_member_tokens:
        yield (
            f"Each member may use {core.limits.paid_member_tokens:,} tokens a day on models that are not free. "
            "MAX_MEMBER_TOKENS changes that, and `none` lifts it."
        )
    if config.settings.retention_days is None:
        yield (
            "A conversation is kept until it has been idle for a year. If your privacy policy promises to delete "
            "each message after a year, set RETENTION_DAYS=365."
        )


async def held_tools(agents: Iterable[Agent], toolbox: Toolbox) -> AsyncIterator[str]:
    """Yield a line for each agent with tools that wait for a moderator only because of their own hints."""
    for agent in agents:
        tools = [tool for tool in await toolbox.select(agent.tools) if not matches(tool.name, agent.approve)]
        if names := ", ".join(tool.name for tool in tools if agent.holds_for_approval(tool)):
            yield (
                f"These tools of the agent {agent.name} say that they may destroy something, so they wait for a "
                f"moderator: {names}. To let one run unasked, list it in the agent's `auto_approve`."
            )


def _of_servers(agents: Iterable[Agent], limits: Limits, verdicts: dict[int, Verdict]) -> Iterator[str]:
    def ids_of(wanted: Verdict) -> str:
        return ", ".join(str(guild_id) for guild_id, verdict in verdicts.items() if verdict is wanted)

    if older := ids_of(Verdict.HISTORY):
        yield f"These servers stay on, as they were in use before the upgrade: {older}. ALLOWED_GUILDS overrides that."
    if refused := ids_of(Verdict.REFUSED):
        yield f"These servers have invited the bot, and are not served: {refused}. ALLOWED_GUILDS overrides that."
    served = limits.allowed_guilds or [own for own, verdict in verdicts.items() if verdict is not Verdict.REFUSED]
    if limits.serves_all_guilds or len(served) > 1:
        for agent in agents:
            if agent.role_names:
                yield (
                    f"The agent {agent.name} names these roles, which counts only in servers that you or your team "
                    f"own: {', '.join(agent.role_names)}. For other servers, give the roles' ids."
                )
