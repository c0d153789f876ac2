"""This module builds the core from its parts."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.feature import Features
from bot.core.masking import Masker
from bot.core.model.outages import Outages
from bot.core.model.provider_health import ProviderHealth
from bot.core.model.requests import Requests
from bot.core.outbox import Outbox
from bot.core.policy.access import Access
from bot.core.policy.agents import Agents
from bot.core.policy.billing import Billing
from bot.core.policy.budgets import Budgets
from bot.core.policy.fetches import FetchGuard
from bot.core.policy.handovers import HandOver
from bot.core.policy.prices import Prices
from bot.core.policy.served import ServedGuilds
from bot.core.ports import FrontEnd
from bot.core.prompt.builder import PromptBuilder
from bot.core.prompt.summaries import Summariser
from bot.core.prompt.windows import Windows
from bot.core.services.audit import Audit
from bot.core.services.channels import ChannelSettings
from bot.core.services.choices import Choices
from bot.core.services.controls import Controls
from bot.core.services.conversations import Conversations
from bot.core.services.custom_agents import CustomAgents
from bot.core.services.drafts import Drafts
from bot.core.services.eraser import Eraser
from bot.core.services.helpdesk import Helpdesk
from bot.core.services.history import History
from bot.core.services.moderation import Moderation
from bot.core.services.review_queue import ReviewQueue
from bot.core.services.servers import Servers
from bot.core.services.speech import Transcriptions
from bot.core.services.suspensions import Suspensions
from bot.core.tasks import Tasks
from bot.core.turn.dispatcher import Dispatcher
from bot.core.turn.fallbacks import Fallbacks
from bot.core.turn.responder import Responder
from bot.core.turn.rounds import Rounds
from bot.core.turn.saving import TurnSaver
from bot.core.turn.tool_runs import ToolRuns
from bot.core.turn.turn_factory import TurnFactory
from bot.domain.agents import Agent
from bot.domain.money import PriceList
from bot.domain.prompts import Backend
from bot.domain.rules import Limits
from bot.domain.speech import Transcriber
from bot.domain.tools import Toolbox
from bot.store.database import Database


@dataclass(frozen=True)
class Core:
    """Offers the core's services. It has no database, so that no command decides by reading one."""

    conversations: Conversations
    choices: Choices
    controls: Controls
    history: History
    moderation: Moderation
    review_queue: ReviewQueue
    audit: Audit
    servers: Servers
    channels: ChannelSettings
    custom_agents: CustomAgents
    helpdesk: Helpdesk
    drafts: Drafts
    speech: Transcriptions
    suspensions: Suspensions
    eraser: Eraser
    access: Access
    served: ServedGuilds
    agents: Agents
    prices: Prices
    dispatcher: Dispatcher
    front_end: FrontEnd
    features: Features
    outbox: Outbox
    outages: Outages
    requests: Requests
    toolbox: Toolbox
    masker: Masker
    limits: Limits


def build_core(
    db: Database,
    backend: Backend,
    price_list: PriceList,
    toolbox: Toolbox,
    configured: Mapping[str, Agent],
    limits: Limits,
    masker: Masker,
    tasks: Tasks,
    transcriber: Transcriber | None = None,
) -> Core:
    """Build a core without features or a front end. Both are attached to it afterwards."""
    front_end = FrontEnd()
    served = ServedGuilds(db, limits, front_end)
    access = Access(db, limits, served)
    agents = Agents(db, configured, backend, served, tasks)
    prices = Prices(price_list, tasks)
    budgets = Budgets(db, prices, limits)
    saver = TurnSaver(db, Billing(prices, limits))

    outbox = Outbox(db)
    features = Features()
    features.add(HandOver(outbox))
    outages = Outages(db)
    health = ProviderHealth(outages)
    requests = Requests(backend, db, health)
    prompts = PromptBuilder(db, Summariser(requests, masker), features, front_end)
    rounds = Rounds(saver, requests, prompts, masker, Windows(backend))
    tool_runs = ToolRuns(db, saver, toolbox, masker, limits, front_end, features, FetchGuard(db, features, front_end))
    fallbacks = Fallbacks(db, saver, agents, budgets, front_end)
    responder = Responder(
        db,
        saver,
        agents,
        rounds,
        tool_runs,
        fallbacks,
        health,
        budgets,
        masker,
        front_end,
        features,
        transcribes=bool(transcriber),
    )
    dispatcher = Dispatcher(db, TurnFactory(agents), responder, front_end)
    servers = Servers(db, access, budgets, dispatcher, masker, limits)

    choices = Choices(db, agents)
    conversations = Conversations(db, access, choices, budgets, dispatcher, front_end, limits)
    eraser = Eraser(db, access, dispatcher, features, tasks)
    moderation = Moderation(db, access, agents, dispatcher, masker, features)
    return Core(
        conversations=conversations,
        choices=choices,
        controls=Controls(db, access, conversations, choices, dispatcher),
        history=History(db, eraser, front_end),
        moderation=moderation,
        review_queue=ReviewQueue(db, access, moderation),
        audit=Audit(db, agents, toolbox, masker),
        servers=servers,
        channels=ChannelSettings(db, access, agents, servers),
        custom_agents=CustomAgents(db, access, agents, masker),
        helpdesk=Helpdesk(db, access, outbox),
        drafts=Drafts(db, access, moderation, dispatcher, front_end, masker, tasks),
        speech=Transcriptions(db, budgets, masker, transcriber),
        suspensions=Suspensions(db, access, dispatcher, masker),
        eraser=eraser,
        access=access,
        served=served,
        agents=agents,
        prices=prices,
        dispatcher=dispatcher,
        front_end=front_end,
        features=features,
        outbox=outbox,
        outages=outages,
        requests=requests,
        toolbox=toolbox,
        masker=masker,
        limits=limits,
    )
