"""The core as a front end sees it."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.masking import Masker
from bot.core.model.requests import Requests
from bot.core.policy.access import Gate
from bot.core.policy.agents import Catalog
from bot.core.policy.budgets import Budgets
from bot.core.prompt.builder import PromptBuilder
from bot.core.prompt.summaries import Summariser
from bot.core.services.eraser import Eraser
from bot.core.services.moderation import Moderation
from bot.core.tasks import Tasks
from bot.core.turn.dispatcher import Dispatcher
from bot.core.turn.responder import Responder
from bot.core.turn.rounds import Rounds
from bot.core.turn.tool_runs import ToolRuns
from bot.domain.agents import Agent
from bot.domain.prompts import Backend
from bot.domain.rules import Limits
from bot.domain.tools import Toolbox
from bot.store.database import Database


@dataclass(frozen=True)
class Core:
    db: Database
    limits: Limits
    toolbox: Toolbox
    masker: Masker
    catalog: Catalog
    gate: Gate
    budgets: Budgets
    requests: Requests
    dispatcher: Dispatcher
    moderation: Moderation
    eraser: Eraser


def build_core(
    db: Database,
    backend: Backend,
    toolbox: Toolbox,
    agents: Mapping[str, Agent],
    limits: Limits,
    masker: Masker,
    tasks: Tasks,
) -> Core:
    catalog = Catalog(agents, backend, tasks)
    requests = Requests(backend)
    budgets = Budgets(db, limits)
    prompts = PromptBuilder(db, Summariser(requests, masker))
    tools = ToolRuns(db, toolbox, masker, limits)
    rounds = Rounds(db, requests, prompts, masker)
    dispatcher = Dispatcher(db, catalog, Responder(db, catalog, rounds, tools, budgets, masker))
    moderation = Moderation(db, dispatcher)
    eraser = Eraser(db, dispatcher)
    return Core(
        db, limits, toolbox, masker, catalog, Gate(db, limits), budgets, requests, dispatcher, moderation, eraser
    )
