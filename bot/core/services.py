"""The core as a front end sees it."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.access import Gate
from bot.core.budgets import Budgets
from bot.core.catalog import Catalog
from bot.core.context import Context
from bot.core.desk import Desk
from bot.core.dispatcher import Dispatcher
from bot.core.eraser import Eraser
from bot.core.masking import Masker
from bot.core.requests import Requests
from bot.core.responder import Responder
from bot.core.rounds import Rounds
from bot.core.summaries import Summariser
from bot.core.tasks import Tasks
from bot.core.tool_runs import ToolRuns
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
    desk: Desk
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
    catalog, requests, budgets = Catalog(agents, backend, tasks), Requests(backend), Budgets(db, limits)
    context, tools = Context(db, Summariser(requests, masker)), ToolRuns(db, toolbox, masker, limits)
    rounds = Rounds(db, requests, context, masker)
    dispatcher = Dispatcher(db, catalog, Responder(db, catalog, rounds, tools, budgets, masker))
    desk, eraser = Desk(db, dispatcher), Eraser(db, dispatcher)
    return Core(db, limits, toolbox, masker, catalog, Gate(db, limits), budgets, requests, dispatcher, desk, eraser)
