"""Defines who may do what: a server's rules, the owner's limits, and the member to whom they are applied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from fnmatch import fnmatchcase

from bot.domain.agents import Agent
from bot.domain.blocklist import Blocklist
from bot.domain.channels import WHOLE_SERVER, ChannelRules, nearest
from bot.domain.history import TERMINAL
from bot.domain.members import Member
from bot.domain.text import folded
from bot.domain.tools import matches


class Rule(StrEnum):
    """Says whether a tool may run, needs approval, or is denied. The members are in order, from the loosest."""

    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Standing(IntEnum):
    """Ranks the people of a server, to decide who outranks whom. The values are stored in the database."""

    MEMBER = 0
    MODERATOR = 1
    MANAGER = 2
    ADMINISTRATOR = 3
    OWNER = 4  # of the server


@dataclass(frozen=True)
class Actor:
    """Describes a member at the moment of an action: their permissions, and the channel in which they act."""

    member: Member
    guild_id: int
    channel_ids: tuple[int, ...] = ()  # from the narrowest: thread, channel, category
    role_names: frozenset[str] = frozenset()
    manages_messages: bool = False
    manages_server: bool = False
    administers: bool = False
    server_owner_id: int = 0

    @property
    def owns_server(self) -> bool:
        return self.member.id == self.server_owner_id

    def may_use(self, agent: Agent) -> bool:
        if agent.role_id and agent.role_id not in self.member.role_ids:
            return False
        if not agent.roles or self.guild_id == TERMINAL:
            return True
        held = set(map(str, self.member.role_ids))
        if agent.matches_role_names:
            # A role that is merely named like an id must not pass for that id.
            held |= {name for name in self.role_names if not name.isdigit()}
        return not held.isdisjoint(agent.roles)


@dataclass(frozen=True)
class Pause:
    """Describes a period in which the bot answers nothing. Without an end, it lasts until a moderator ends it."""

    began_at: float
    ends_at: float | None = None

    def covers(self, moment: float) -> bool:
        return self.began_at <= moment and (self.ends_at is None or moment < self.ends_at)


@dataclass(frozen=True)
class ServerRules:
    """Holds a server's settings, and applies them. The names of the fields are the keys under which they are stored."""

    log_channel_id: int = 0
    ping_role_id: int = 0
    digest_since: int = 0  # the Unix time at which the log's weekly digest was switched on
    moderator_roles: frozenset[int] = frozenset()
    tools: Mapping[str, Rule] = field(default_factory=dict)  # by name or glob
    channels: Mapping[int, bool] = field(default_factory=dict)  # allowed or blocked
    roles: Mapping[int, bool] = field(default_factory=dict)
    member_tokens: int | None = None
    role_tokens: Mapping[int, int] = field(default_factory=dict)
    server_tokens: int | None = None
    reads_above: bool = True  # a mention brings the messages just above it
    reads_channels: bool = False  # agents may read and search the server's channels
    # Blocked channels and roles that were the last allowed one of their kind. Without this, blocking one would open up
    # all those that have no rule.
    closing_blocks: frozenset[int] = frozenset()
    language: str = ""  # one of Discord's locales, in place of the server's own
    watched: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()  # those of the watched texts that the bot does not show to members
    pause: Pause | None = None  # the last one, which may be over
    monthly_cost: int | None = None  # in millionths of a dollar
    by_channel: Mapping[int, ChannelRules] = field(default_factory=dict)  # or category, or WHOLE_SERVER

    @property
    def blocked_channels(self) -> frozenset[int]:
        """Returns the channels, threads and categories that are blocked by name. No message is read from them."""
        return frozenset(channel for channel, is_allowed in self.channels.items() if not is_allowed)

    def at(self, channel_ids: Iterable[int]) -> ChannelRules:
        """Returns a channel's effective settings, each from the narrowest id that sets it.

        The ids go narrowest first.
        """
        return nearest(self.by_channel[at] for at in (*channel_ids, WHOLE_SERVER) if at in self.by_channel)

    def helps(self, actor: Actor) -> bool:
        """Says whether a member has the helpers' role of the channel in which they act."""
        return self.at(actor.channel_ids).helpers in actor.member.role_ids

    def is_staff(self, actor: Actor) -> bool:
        return self.moderates(actor) or self.helps(actor)

    def standing_of(self, actor: Actor) -> Standing:
        held = {
            Standing.OWNER: actor.owns_server,
            Standing.ADMINISTRATOR: actor.administers,
            Standing.MANAGER: actor.manages_server,
            Standing.MODERATOR: self.moderates(actor),
        }
        return max((standing for standing, has_it in held.items() if has_it), default=Standing.MEMBER)

    def is_paused(self, moment: float) -> bool:
        return self.pause is not None and self.pause.covers(moment)

    def watched_in(self, texts: Iterable[str]) -> list[str]:
        if not self.watched:
            return []
        searched = [folded(text) for text in texts]
        return [watched for watched in self.watched if any(folded(watched) in text for text in searched)]

    @property
    def blocklist(self) -> Blocklist:
        return Blocklist(self.blocked)

    def is_closed(self, verdicts: Mapping[int, bool]) -> bool:
        """Says whether the channels or the roles that have no rule are blocked."""
        return any(verdicts.values()) or not self.closing_blocks.isdisjoint(verdicts)

    def moderates(self, actor: Actor) -> bool:
        return actor.manages_messages or actor.manages_server or bool(actor.member.role_ids & self.moderator_roles)

    def admits_channel(self, channel_ids: Iterable[int]) -> bool:
        """Says whether the bot may be used in a channel.

        The narrowest rule decides. Once any channel is allowed, those without a rule are blocked.
        """
        verdicts = (self.channels[channel] for channel in channel_ids if channel in self.channels)
        return next(verdicts, not self.is_closed(self.channels))

    def admits_roles(self, role_ids: Iterable[int]) -> bool:
        """Says whether a member with these roles may use the bot.

        A blocked role always blocks. Once any role is allowed, a member needs one that is.
        """
        verdicts = [self.roles[role] for role in role_ids if role in self.roles]
        return all(verdicts) if verdicts else not self.is_closed(self.roles)

    def rule_for(self, tool: str, agent: Agent) -> Rule:
        """Returns the strictest rule that matches a tool, so that a server cannot loosen the owner's."""
        rules = [rule for pattern, rule in self.tools.items() if fnmatchcase(tool, pattern)]
        return max([*rules, Rule.ASK if matches(tool, agent.approve) else Rule.ALLOW], key=list(Rule).index)

    def tokens_for(self, member: Member) -> int | None:
        """Returns a member's token budget: that of their most generous role, or else the one for everyone."""
        overrides = (tokens for role, tokens in self.role_tokens.items() if role in member.role_ids)
        return max(overrides, default=self.member_tokens)


@dataclass(frozen=True)
class Suspension:
    """Bans one member from using the bot in one server. Without an end, it holds until it is lifted."""

    member_id: int
    suspended_by: int
    ends_at: float | None
    standing: Standing = Standing.MEMBER  # of whoever gave it, if that is known
    reason: str = ""


@dataclass(frozen=True)
class Limits:
    """Holds the owner's limits, which apply in every server."""

    allowed_guilds: frozenset[int] = frozenset()  # with none listed, it serves the servers of the app's owners
    serves_all_guilds: bool = False
    allow_dms: bool = False
    turns_per_minute: int = 20
    member_tokens: int | None = None
    paid_member_tokens: int | None = None  # the default ceiling, which free models neither count towards nor obey
    server_tokens: int | None = None
    monthly_cost: int | None = None
    tool_timeout: float = 30
    approval_timeout: float = 900
    context_messages: int = 10


@dataclass(frozen=True)
class Shards:
    """Says which of Discord's shards this process serves. The default is all of Discord."""

    count: int = 1
    ids: tuple[int, ...] = (0,)

    def serves(self, guild_id: int) -> bool:
        return guild_id >= 0 and (guild_id >> 22) % self.count in self.ids

    @property
    def share(self) -> float:
        return len(self.ids) / self.count
