"""This feature keeps a community's documents in sync, and gives agents the passages that answer a question."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bot.backends.services import ProviderEmbedder
from bot.config.services import can_embed
from bot.core.feature import Material, PromptContext
from bot.core.live import LiveTurn
from bot.core.policy.access import Rank
from bot.discord_ui.feature import DiscordFeature, Listeners
from bot.discord_ui.inbound.fetching import patiently
from bot.discord_ui.invocations import DiscordServices
from bot.discord_ui.render.posts import Button
from bot.domain.agents import Agent
from bot.domain.audit import Visibility
from bot.domain.errors import SetupError
from bot.domain.history import Conversation
from bot.domain.knowledge import Embedder, Embeddings, PageReader
from bot.domain.records import Record
from bot.domain.rules import Shards
from bot.domain.tools import SEARCH_KNOWLEDGE, Tool
from bot.domain.turns import Turn
from bot.features import Host
from bot.features.knowledge.corrections.service import Corrections
from bot.features.knowledge.discord_ui import correcting
from bot.features.knowledge.discord_ui.adding import add_message, submit_message
from bot.features.knowledge.discord_ui.commands import group, press_unlearn
from bot.features.knowledge.discord_ui.correction_posts import CorrectionPosts
from bot.features.knowledge.discord_ui.events import Events
from bot.features.knowledge.discord_ui.language import locale_of
from bot.features.knowledge.discord_ui.pages import MessagePages
from bot.features.knowledge.discord_ui.sources import DiscordSources
from bot.features.knowledge.embedding_model import EmbeddingModel
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.lookups import Lookups
from bot.features.knowledge.page_writer import PageWriter
from bot.features.knowledge.prompt import PassagesContext, ids_in
from bot.features.knowledge.ranker import Ranker
from bot.features.knowledge.retriever import Retriever
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sources.reader import SourceReader
from bot.features.knowledge.sync import KnowledgeSync
from bot.features.knowledge.vector_search import VectorSearch
from bot.parsing.embedder import LocalEmbedder


class KnowledgeFeature(DiscordFeature):
    """Attaches the lookup of each question, the `search_knowledge` tool, `/knowledge`, corrections and the sync."""

    tool_names = (SEARCH_KNOWLEDGE,)
    commands = (group, add_message, correcting.correct_answer)
    buttons = {
        "learn": (Rank.MANAGER, submit_message),
        "unlearn": (Rank.MODERATOR, press_unlearn),
        "correct": (Rank.MODERATOR, correcting.open_form),
        "corrected": (Rank.MEMBER_OR_HELPER, correcting.submit_form),
        "uncorrect": (Rank.MEMBER_OR_HELPER, correcting.press_withdraw),
    }

    def __init__(self, host: Host, reader: PageReader | None = None, embedder: Embedder | None = None) -> None:
        """Build the feature's parts. A `reader` or an `embedder` takes the place of the configured one."""
        core, db, tasks = host.core, host.db, host.tasks
        vector_search = None
        if settings := host.config.embeddings:
            vector_search = VectorSearch(db, EmbeddingModel(embedder or _embedder(settings, host), settings), tasks)
        self._indexer = Indexer(db, vector_search, tasks)
        page_writer = PageWriter(db, core.outbox, core.masker)
        reader = reader or SourceReader(host.parser)
        self._sync = KnowledgeSync(db, reader, page_writer, self._indexer, host.config.knowledge, tasks)
        self._retriever = Retriever(db, self._sync, Ranker(db, vector_search), core.front_end)
        self._lookups = Lookups(db, self._retriever)
        self._findings = Findings(db, self._retriever, core.masker)
        self._knowledge = Knowledge(db, core.access, self._retriever, self._sync, page_writer, core.masker, tasks)
        self._corrections = Corrections(
            db, core.access, core.moderation, core.masker, self._retriever, self._sync, tasks
        )
        self._correction_posts: CorrectionPosts | None = None
        core.features.provide(self._sync, self._indexer, self._findings, self._knowledge, self._corrections)

    def connect(self, services: DiscordServices) -> Listeners:
        client, core = services.client, services.core
        pages = MessagePages(client, core, services.reader, services.parser)
        self._correction_posts = CorrectionPosts(services, self._corrections)
        core.features.provide(pages, self._correction_posts)
        self._sync.channels = DiscordSources(client, core, pages, patiently(services.rest), services.coverages)
        self._indexer.locale_of = partial(locale_of, services)
        return Events(self._knowledge, self._corrections).listeners()

    def queue_buttons(self, item: Record, target: str) -> Sequence[Button]:
        return correcting.queue_buttons(item, target)

    async def prepare(self, live: LiveTurn, agent: Agent) -> None:
        if not live.turn.calls:
            await self._lookups.look_up_question(live, agent)

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        return [self._lookups.tool(live, agent)] if live.turn.lookups else []

    async def prompt_context(self, live: LiveTurn, agent: Agent) -> PromptContext:
        return PassagesContext(self._retriever, live, agent)

    async def material_in(self, conversation: Conversation, agent: Agent, turns: Sequence[Turn]) -> Sequence[Material]:
        found = await self._retriever.fetch_for(agent, conversation, ids_in(turns))
        return [Material(passage.text, passage.url) for passage in found.values()]

    async def has_sources(self, agent: Agent, guild_id: int, channel_id: int) -> bool:
        return bool(await self._retriever.open_to(agent, guild_id, channel_id))

    async def describe(self, record: Record, visibility: Visibility) -> Record:
        return replace(record, looked_up=await self._findings.looked_up(visibility, record.turn_id))

    async def run(self, shards: Shards) -> None:
        if self._correction_posts:
            self._correction_posts.recover(shards)
        await self._sync.run(shards)

    def note_data_changed(self) -> None:
        self._sync.look_now()  # an erasure outdates whole pages, on which others have written too


def _embedder(settings: Embeddings, host: Host) -> Embedder:
    if settings.provider:
        return ProviderEmbedder(host.backends, settings.provider, settings.model)
    if not can_embed():
        raise SetupError('Search by meaning needs an extra. In the project\'s folder: pip install ".[embeddings]"')
    local = LocalEmbedder(settings.model)
    host.cleanup.push_async_callback(local.aclose)
    return local
