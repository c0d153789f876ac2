"""Manages the settings that managers give to single channels and categories."""

from dataclasses import replace

from bot.core.policy.access import Access, Rank
from bot.core.policy.agents import Agents, Roster
from bot.core.services.servers import Servers, with_entry
from bot.domain import clock
from bot.domain.channels import WHOLE_SERVER, ChannelRules, Replies
from bot.domain.errors import Refusal
from bot.domain.phrases import ChannelMention, Name, Phrase, RoleMention
from bot.domain.places import Addressee, Place, PlaceKind
from bot.domain.rules import Actor, ServerRules, Shards
from bot.store import servers
from bot.store.database import Database, Sql


class ChannelSettings:
    """Backs `/server channel`: changes the settings of a channel or a category.

    It caches where the bot answers unasked, so that messages in all other channels cost no query.
    """

    def __init__(self, db: Database, access: Access, agents: Agents, all_servers: Servers) -> None:
        self._db = db
        self._access = access
        self._agents = agents
        self._servers = all_servers
        self._listening: dict[int, frozenset[int]] = {}  # by server

    async def recall(self, shards: Shards) -> None:
        """Loads the cache, which must happen before the first message.

        After that, only this process changes the rules of its servers.
        """
        for guild_id, rules in (await self._db.read(servers.all_rules, shards)).items():
            self._remember(guild_id, rules)

    def could_concern_us(self, guild_id: int, place: Place, addressee: Addressee) -> bool:
        """Says whether a message may be for the bot.

        This is the part of `Conversations.classify` that needs no query.
        """
        if place.kind is not PlaceKind.CHANNEL or addressee in (Addressee.BOT, Addressee.BOTS_MESSAGE):
            return True
        return not self._listening.get(guild_id, frozenset()).isdisjoint((*place.channel_ids, WHOLE_SERVER))

    async def set(
        self, actor: Actor, channel_id: int, given: ChannelRules, *, clear: bool = False, category_id: int = 0
    ) -> ServerRules:
        """Changes a channel's settings. A setting that is not given keeps its value, unless `clear` removes it."""

        def change(rules: ServerRules) -> ServerRules:
            before = rules.by_channel.get(channel_id, ChannelRules())
            after = given if clear else given.over(before)
            if after.answers:
                is_new = after.answers_unasked != before.answers_unasked
                after = replace(after, answers_since=clock.now() if is_new else before.answers_since)
            kept = None if after == ChannelRules() else after
            rules = replace(rules, by_channel=with_entry(rules.by_channel, channel_id, kept))
            if given.review and not rules.log_channel_id:
                raise Refusal(Phrase("Drafts go to the log, so first pick a channel for it with `/server log`."))
            if given.review or given.agent:
                _check_can_draft(roster, rules.at((channel_id, category_id)))
            if given.agent and channel_id == WHOLE_SERVER:
                for heir in rules.by_channel:
                    _check_can_draft(roster, rules.at([heir]))
            return rules

        await self._access.check(actor, Rank.MANAGER)
        if given.helpers == actor.guild_id:  # which is the id of the role that everyone holds
            raise Refusal(Phrase("I will not ping everyone. Pick the helpers' own role."))
        roster = await self._agents.roster(actor.guild_id)
        if given.agent is not None and given.agent not in roster.agents:
            raise Refusal(Phrase("{agent} is no agent here. Pick one from the list.", {"agent": Name(given.agent)}))
        rules = await self._servers.change(actor, Rank.MANAGER, _in_words(channel_id, given, clear), change)
        self._remember(actor.guild_id, rules)
        return rules

    async def forget(self, guild_id: int, channel_id: int) -> None:
        """Removes the settings of a channel that has been deleted."""

        async def store(sql: Sql) -> None:
            rules = await servers.rules(sql, guild_id)
            if channel_id in rules.by_channel:
                others = with_entry(rules.by_channel, channel_id, None)
                await servers.save_rules(sql, guild_id, replace(rules, by_channel=others))

        await self._db.write(store)

    def _remember(self, guild_id: int, rules: ServerRules) -> None:
        self._listening.pop(guild_id, None)
        if channel_ids := frozenset(channel for channel, own in rules.by_channel.items() if own.answers_unasked):
            self._listening[guild_id] = channel_ids


def _check_can_draft(roster: Roster, here: ChannelRules) -> None:
    agent = roster.agents.get(here.agent or "") or next(iter(roster.agents.values()))
    if here.review and agent.acts_at_its_provider:
        text = Phrase(
            "{agent} runs tools of its own, which would act before staff have read its draft. Pick another `agent`."
        )
        raise Refusal(text.with_values(agent=Name(agent.name)))


def _in_words(channel_id: int, given: ChannelRules, clear: bool) -> Phrase:
    in_channel = given.replies is Replies.CHANNEL
    settings = [
        (given.agent, Phrase("agent {agent}", {"agent": Name(given.agent or "")})),
        (given.answers, Phrase("answers {choice}", {"choice": str(given.answers)})),
        (given.locked, Phrase("locked") if given.locked else Phrase("not locked")),
        (given.helpers, Phrase("helpers {helpers}", {"helpers": RoleMention(given.helpers or 0)})),
        (given.replies, Phrase("replies in the channel") if in_channel else Phrase("replies in the thread")),
        (given.review, Phrase("review on") if given.review else Phrase("review off")),
        (given.solved_tag, Phrase("another solved tag")),
    ]
    listed = tuple(words for value, words in settings if value is not None)
    if channel_id == WHOLE_SERVER:
        what = Phrase("cleared the settings of the whole server") if clear else Phrase("set up the whole server")
    else:
        what = Phrase("cleared the settings of {channel}") if clear else Phrase("set up {channel}")
        what = what.with_values(channel=ChannelMention(channel_id))
    return Phrase("{what}: {detail}", {"what": what, "detail": listed}) if listed else what
