"""Makes real requests that show whether a provider works, for `setup` and `doctor`."""

import asyncio
from contextlib import aclosing

from bot.backends.client import Backends
from bot.backends.transport import http_client
from bot.domain.agents import Agent, Provider
from bot.domain.errors import ProviderError
from bot.domain.history import Message
from bot.domain.ids import new_id
from bot.domain.members import Member
from bot.domain.phrases import verbatim
from bot.domain.prompts import Prompt, UsageReport
from bot.domain.turns import Turn
from bot.parsing.parser import Parser

SECONDS = 90  # a local server may first have to load the model


async def try_agent(agent: Agent) -> None:
    """Ask for a word, and hang up at the first sign of one. Raises ProviderError."""
    asker = Member(1, "Threadwise")
    turn_id = new_id()
    question = Message(turn_id, asker, "Say OK.", turn_id=turn_id)
    turn = Turn(turn_id, 0, question.id, asker, agent.name, agent.model, agent.provider.name)
    try:
        async with (
            http_client() as http,
            asyncio.timeout(SECONDS),
            aclosing(
                Backends(http, Parser()).stream(Prompt(agent, agent.model, "Be brief.", (question, turn)))
            ) as events,
        ):
            async for event in events:
                if not isinstance(event, UsageReport):
                    return
    except TimeoutError:
        raise ProviderError(verbatim(f"{agent.provider.name} did not answer within {SECONDS} seconds.")) from None
    raise ProviderError(verbatim(f"{agent.provider.name} sent an empty reply."))


async def list_models(provider: Provider) -> list[str]:
    async with http_client() as http:
        return await Backends(http, Parser()).models(provider)
