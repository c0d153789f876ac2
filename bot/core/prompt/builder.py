"""This module chooses what of a conversation goes into each request.

Where results are cut and where the summary ends are stored, and move only when a request would not fit. Then they
move far, so that the start of the request stays the same for many turns and providers' caches hit.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bot.core.feature import Features, PromptContext
from bot.core.live import LiveTurn
from bot.core.ports import FrontEnd
from bot.core.prompt import excerpts, omissions, speakers
from bot.core.prompt.sizing import for_provider, prompt_size, shorten, size, split_recent, without_material
from bot.core.prompt.summaries import Summariser, summary_tokens
from bot.core.prompt.system import about_tools, system_text, tools_in
from bot.domain.agents import Agent
from bot.domain.answers import array_names_in
from bot.domain.errors import ContextOverflow, ProviderError, Refusal
from bot.domain.history import Conversation, Entry, Message, turn_of
from bot.domain.members import Member
from bot.domain.phrases import Phrase, together
from bot.domain.places import Surroundings
from bot.domain.prompts import Prompt
from bot.domain.text import one_line
from bot.domain.tools import SEARCH_KNOWLEDGE
from bot.domain.turns import Activity, Turn
from bot.store import conversations, history
from bot.store.database import Database, Sql

log = logging.getLogger(__name__)
MAX_MESSAGES = 500  # read for one request, however long the thread is
MAX_IMAGES = 8
MAX_MADE_PICTURES = 3
OLD_RESULT = 300  # characters
TOO_LONG = Phrase("That message is too long for this agent to read. Send a shorter one, or pick another agent.")
_SUMMARISED = Phrase("This thread has grown long, so its older messages are summarised for the agent.")
_NO_LONGER_SENT = Phrase("This thread has grown long, so its older messages are no longer sent to the agent.")
_TOO_MANY_IMAGES = Phrase("only the newest {limit} images are shown")
_ONLY_ITS_ENDS = Phrase("it is too long for this agent, which got its start and its end")


@dataclass(frozen=True)
class PromptBuilder:
    """Fits a conversation's history and the features' texts into a prompt, by shortening and then summarising."""

    _db: Database
    _summariser: Summariser
    _features: Features
    _front_end: FrontEnd

    async def fit(self, live: LiveTurn, base: Prompt, budget: int, *, on_trial: bool = False) -> Prompt:
        """Add the system prompt and the history to a prompt, within `budget` tokens if the question itself allows.

        How the history was shortened is stored for later requests, unless that is only `on_trial`.
        """
        live.prompt_built_at = time.monotonic()
        contexts = [await feature.prompt_context(live, base.agent) for feature in self._features]
        live.prompt_checks = [context.still_stands for context in contexts]
        conversation, entries = await self._db.read(_load, live, base.agent)
        live.revision = conversation.revision
        crowded = sum(isinstance(entry, Message) for entry in entries) >= MAX_MESSAGES
        omitted = omissions.learned(entries, live.turn)
        surroundings = self._front_end.ports.places.surroundings_of(conversation)
        base = await self._with_system(live, omissions.lessened(base, omitted), surroundings)
        entries = omissions.without([_as_seen(entry, base.agent) for entry in entries], omitted)
        for context in contexts:
            entries = context.screen(entries)
        entries = speakers.with_distinct_names(excerpts.without_repeats(entries), conversation.summary)
        entries = speakers.with_times(entries) if base.agent.abilities.instructions else entries
        entries = speakers.with_channel(entries, surroundings.channel)
        entries = excerpts.within(entries, budget - prompt_size(base))
        asides = [entry for entry in speakers.with_asides(entries, base.agent.name) if not entry.id]
        fixed = prompt_size(base) + size(asides) + sum(context.reserve(budget) for context in contexts)
        past = [_if_it_fits(entry, base.agent.context_tokens - fixed) for entry in entries if turn_of(entry) != live.id]
        asked = [entry for entry in entries if isinstance(entry, Message) and entry.turn_id == live.id]
        if not asked:
            raise Refusal(Phrase("There is no message left to answer."))
        remark_unread(live, asked)

        question = next((message for message in asked if message.id == live.turn.question_id), asked[-1])
        if fixed + size([question]) > base.agent.context_tokens:
            raise Refusal(TOO_LONG)
        current = live.turn
        live.offered = ()  # each context adds the sources that it gives
        for context in contexts:
            past, current = await context.fill(conversation, past, current, budget - fixed - size(asked))
        # The history is first measured as it would be sent, since a feature leaves out the text that it repeats.
        latest: list[Entry] = [*asked, shorten(current, None)]
        placed = _placed([*_view(conversation, past), *latest], contexts, base.agent)
        if crowded or prompt_size(base) + size(placed) > budget:
            room = budget - fixed - size(latest)
            if past and (crowded or size(_view(conversation, past)) > room):
                conversation, is_whole = await self._compact(live, base, conversation, past, budget, room, crowded)
                if is_whole and not (on_trial or await self._db.write(conversations.save_compaction, conversation)):
                    conversation = replace(conversation, summary="")  # it may repeat what has been edited or deleted
            kept = _squeeze(live, current, _view(conversation, past), asked, question, budget - fixed)
            placed = _placed(kept, contexts, base.agent)
        live.array_names = array_names_in(_said_in(placed)) if live.offered else frozenset()
        return replace(base, history=tuple(placed))

    async def _with_system(self, live: LiveTurn, base: Prompt, surroundings: Surroundings) -> Prompt:
        agent = base.agent
        offered = tools_in(base)
        limitations = [text for feature in self._features for text in await feature.limitations(live, agent, offered)]
        setting = system_text(agent, live.conversation.guild_id, surroundings, offered, limitations)
        return replace(base, system="\n\n".join([setting, *about_tools(base)]))

    async def _compact(
        self,
        live: LiveTurn,
        base: Prompt,
        conversation: Conversation,
        past: list[Entry],
        budget: int,
        room: int,
        crowded: bool,
    ) -> tuple[Conversation, bool]:
        """Return the conversation with new cuts and a new summary, and False if the summary has failed."""
        turn_ids = sorted({turn_of(entry) for entry in past})
        whole = [entry for entry in past if turn_of(entry) in turn_ids[-2:]]
        trimmed_until = min(turn_ids[-2:]) - 1  # the last two turns stay whole, if they leave room
        if size(whole) > room / 2:
            trimmed_until = turn_ids[-1]
        conversation = replace(conversation, trimmed_until=max(conversation.trimmed_until, trimmed_until))

        if crowded or size(_view(conversation, past)) > room * 0.8:
            kept_tokens = (room - summary_tokens(budget)) / 2
            older, _ = split_recent(_view(replace(conversation, summary=""), past), kept_tokens, MAX_MESSAGES / 4)
            if older:
                conversation = replace(conversation, summary_until=turn_of(older[-1]))
                try:
                    conversation = await self._summarise(live, base, conversation, older, budget)
                except ContextOverflow:
                    raise
                except ProviderError:
                    log.warning("Could not summarise, so older turns are left out of this request.")
                    return conversation, False
        return conversation, True

    async def _summarise(
        self, live: LiveTurn, base: Prompt, conversation: Conversation, older: list[Entry], budget: int
    ) -> Conversation:
        summary = conversation.summary
        if base.agent.abilities.summaries:
            live.set_activity(Activity.SUMMARISING)
            try:
                summary = await self._summariser.extend(live, base, summary, older, budget)
            finally:
                live.set_activity(Activity.WORKING)
        if not conversation.summary_announced:
            live.remark(_SUMMARISED if base.agent.abilities.summaries else _NO_LONGER_SENT)
        return replace(conversation, summary=summary, summary_announced=True)


async def _load(sql: Sql, live: LiveTurn, agent: Agent) -> tuple[Conversation, list[Entry]]:
    conversation = await conversations.get(sql, live.conversation.id) or live.conversation
    if agent.abilities.summaries and not conversation.summary:  # turns that another agent dropped can now be summarised
        conversation = replace(conversation, summary_until=0)
    after = max(conversation.reset_at, conversation.summary_until)
    entries = await history.load(
        sql,
        conversation.id,
        after=after,
        until=live.id,
        limit=MAX_MESSAGES,
        images=MAX_IMAGES if agent.vision else 0,
        made_pictures=MAX_MADE_PICTURES if agent.vision else 0,
        characters=4 * agent.context_tokens,  # more than can fit
    )
    return conversation, entries


def _placed(entries: Sequence[Entry], contexts: Sequence[PromptContext], agent: Agent) -> list[Entry]:
    """Return a history with the asides and the features' messages in their places."""
    placed = speakers.with_asides(entries, agent.name)
    for context in reversed(contexts):  # each inserts ahead of the others, so their texts end up in order
        placed = context.place(placed)
    return placed


def _said_in(entries: Iterable[Entry]) -> Iterator[str]:
    """Yield what members and passages say in a request, without the model's own words."""
    for entry in entries:
        if isinstance(entry, Message):
            yield entry.body
        else:
            yield from (call.result for call in entry.calls if call.name == SEARCH_KNOWLEDGE or call.outline)


def remark_unread(live: LiveTurn, entries: Iterable[Entry]) -> None:
    """Tell the members what the model does not get of the files of this turn's messages."""
    asked = (entry for entry in entries if isinstance(entry, Message) and entry.turn_id == live.id)
    for item in (item for message in asked for item in message.attachments):
        name = item.label.with_words(partial(one_line, limit=80)) if item.label else one_line(item.name, 80)
        if item.problem:
            what = Phrase("Scanned pages of {name} were not read") if item.page else Phrase("{name} was not read")
            live.remark(what.with_values(name=name), item.problem)
        if caveats := together(item.caveat, _ONLY_ITS_ENDS if item.left_out else None):
            live.remark(Phrase("{name} was read in part", {"name": name}), caveats)


def _as_seen(entry: Entry, agent: Agent) -> Entry:
    if isinstance(entry, Message):
        return _naming_images(entry, agent)
    return for_provider(entry, agent.provider.name)


def _naming_images(message: Message, agent: Agent) -> Message:
    """Name the images that this agent does not get."""
    if not message.attachments:
        return message
    why = _TOO_MANY_IMAGES.with_values(limit=MAX_IMAGES) if agent.vision else Phrase("this agent cannot see images")
    attachments = (item.unread(why) if item.image and not item.image.data else item for item in message.attachments)
    return replace(message, attachments=tuple(attachments))


def _if_it_fits(entry: Entry, tokens: int) -> Entry:
    """Replace a message that was refused for its length, so that it does not crowd out the rest of the history."""
    if isinstance(entry, Message) and size([entry]) > tokens:
        return replace(entry, text="[a message that was too long to read]", attachments=(), quotes=())
    return entry


def _view(conversation: Conversation, past: Sequence[Entry]) -> list[Entry]:
    """Return the summary, then the turns after it, the older ones with short results."""
    view: list[Entry] = []
    if conversation.summary:
        view.append(Message(0, Member(0, ""), f"[Summary of the earlier conversation]\n{conversation.summary}"))
    for entry in past:
        if turn_of(entry) > conversation.summary_until:
            limit = OLD_RESULT if turn_of(entry) <= conversation.trimmed_until else None
            if isinstance(entry, Turn):
                entry = shorten(without_material(entry) if limit else entry, limit)
            view.append(entry)
    return view


def _squeeze(
    live: LiveTurn, current: Turn, earlier: list[Entry], asked: list[Message], question: Message, room: int
) -> tuple[Entry, ...]:
    """Join the whole history. If the running turn is too big, its results give way, then all but the question."""
    turn = shorten(current, None)
    limit = max([OLD_RESULT, *(len(call.result) for call in turn.calls)])
    excess = size([*earlier, *asked]) - room
    while excess + size([turn]) > 0 and limit >= OLD_RESULT:
        turn = shorten(current, limit)
        limit = limit * 3 // 4
    excess += size([turn])
    kept: list[Entry] = []
    for entry in (*earlier, *asked):
        if excess <= 0 or entry is question:
            kept.append(entry)
            continue
        excess -= size([entry])
        if turn_of(entry) == live.id:
            live.remark(Phrase("Some of the messages before this answer were too long for the agent to read."))
    return (*kept, turn)
