"""Puts the core together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.core.audiences import Audiences
from bot.core.freshness import Freshness
from bot.core.masking import Masker
from bot.core.model.requests import Requests
from bot.core.outbox import Outbox
from bot.core.policy.access import Access
from bot.core.policy.agents import Agents
from bot.core.policy.billing import Billing
from bot.core.policy.budgets import Budgets
from bot.core.policy.fetches import FetchGuard
from bot.core.policy.prices import Prices
from bot.core.policy.served import ServedGuilds
from bot.core.prompt.builder import PromptBuilder
from bot.core.prompt.summaries import Summariser
from bot.core.prompt.windows import Windows
from bot.core.services.audit import Audit
from bot.core.services.channels import ChannelSettings
from bot.core.services.controls import Controls
from bot.core.services.conversations import Conversations
from bot.core.services.custom_agents import CustomAgents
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
from bot.core.turn.responder import Responder
from bot.core.turn.rounds import Rounds
from bot.core.turn.saving import TurnSaver
from bot.core.turn.starts import TurnFactory
from bot.core.turn.tool_runs import ToolRuns
from bot.domain.agents import Agent
from bot.domain.knowledge import Embedder, Embeddings, KnowledgeSource, PageReader
from bot.domain.money import PriceList
from bot.domain.prompts import Backend
from bot.domain.rules import Limits
from bot.domain.speech import Transcriber
from bot.domain.tools import Toolbox
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.lookups import Lookups
from bot.features.knowledge.page_writer import PageWriter
from bot.features.knowledge.retriever import Retriever
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sync import KnowledgeSync
from bot.features.knowledge.vector_search import VectorSearch
from bot.features.memory.notes import Notes
from bot.features.memory.service import Memory
from bot.store.database import Database


@dataclass(frozen=True)
class Core:
    """The core as a front end sees it. It has no database, so that no front end decides by reading one."""

    conversations: Conversations
    controls: Controls
    history: History
    moderation: Moderation
    review_queue: ReviewQueue
    audit: Audit
    servers: Servers
    channels: ChannelSettings
    custom_agents: CustomAgents
    helpdesk: Helpdesk
    knowledge: Knowledge
    findings: Findings
    keeper: KnowledgeSync
    memory: Memory
    speech: Transcriptions
    audiences: Audiences
    suspensions: Suspensions
    eraser: Eraser
    access: Access
    served: ServedGuilds
    agents: Agents
    prices: Prices
    dispatcher: Dispatcher
    freshness: Freshness
    outbox: Outbox
    requests: Requests
    toolbox: Toolbox
    masker: Masker
    limits: Limits


@dataclass(frozen=True)
class KnowledgeParts:
    """What the knowledge is made from."""

    reader: PageReader
    collections: Sequence[KnowledgeSource] = ()
    embeddings: tuple[Embedder, Embeddings] | None = None


def build_core(
    db: Database,
    backend: Backend,
    price_list: PriceList,
    toolbox: Toolbox,
    configured: Mapping[str, Agent],
    limits: Limits,
    masker: Masker,
    tasks: Tasks,
    knowledge: KnowledgeParts,
    transcriber: Transcriber | None = None,
) -> Core:
    served = ServedGuilds(db, limits)
    access = Access(db, limits, served)
    agents = Agents(db, configured, backend, served, tasks)
    prices = Prices(price_list, tasks)
    budgets = Budgets(db, prices, limits)
    saver = TurnSaver(db, Billing(prices, limits))

    freshness = Freshness()
    outbox = Outbox(db)
    requests = Requests(backend, db)
    filing = PageWriter(db, outbox, masker)
    vector_search = VectorSearch(db, *knowledge.embeddings, tasks) if knowledge.embeddings else None
    keeper = KnowledgeSync(db, knowledge.reader, filing, vector_search, knowledge.collections, tasks)
    audiences = Audiences()
    notes = Notes(db, audiences)
    library = Retriever(db, keeper, vector_search, audiences)
    lookups = Lookups(db, library)
    findings = Findings(db, library, masker)
    prompts = PromptBuilder(db, Summariser(requests, masker), library)
    rounds = Rounds(saver, requests, prompts, masker, notes, Windows(backend))
    tool_runs = ToolRuns(
        db, saver, toolbox, masker, limits, freshness, outbox, lookups, notes, FetchGuard(db, library, audiences)
    )
    responder = Responder(
        db, saver, agents, rounds, tool_runs, budgets, masker, freshness, lookups, hears=bool(transcriber)
    )
    dispatcher = Dispatcher(db, TurnFactory(agents), responder)
    servers = Servers(db, access, budgets, dispatcher, masker, limits)

    conversations = Conversations(db, access, agents, budgets, dispatcher, limits)
    eraser = Eraser(db, access, dispatcher, keeper, tasks)
    moderation = Moderation(db, access, agents, dispatcher, masker, findings)
    return Core(
        conversations=conversations,
        controls=Controls(db, access, conversations, dispatcher),
        history=History(db, eraser, freshness),
        moderation=moderation,
        review_queue=ReviewQueue(db, access, moderation),
        audit=Audit(db, agents, toolbox, masker),
        servers=servers,
        channels=ChannelSettings(db, access, agents, servers),
        custom_agents=CustomAgents(db, access, agents, masker),
        helpdesk=Helpdesk(db, access, outbox),
        knowledge=Knowledge(db, access, library, keeper, filing, masker, tasks),
        findings=findings,
        keeper=keeper,
        memory=Memory(db, access, agents, masker),
        speech=Transcriptions(db, budgets, masker, transcriber),
        audiences=audiences,
        suspensions=Suspensions(db, access, dispatcher, masker),
        eraser=eraser,
        access=access,
        served=served,
        agents=agents,
        prices=prices,
        dispatcher=dispatcher,
        freshness=freshness,
        outbox=outbox,
        requests=requests,
        toolbox=toolbox,
        masker=masker,
        limits=limits,
    )
