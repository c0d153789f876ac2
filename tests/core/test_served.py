"""Which servers and direct messages are served while the owner has set nothing."""

from dataclasses import dataclass, field, replace

import pytest

from bot.domain.errors import Refusal
from bot.domain.history import DIRECT
from bot.domain.rules import Limits
from harness.in_process import ALICE, GUILD

ELSEWHERE = replace(ALICE, guild_id=GUILD * 2)
IN_PRIVATE = replace(ALICE, guild_id=DIRECT)


@dataclass
class Directory:
    is_public: bool = True
    owned: set = field(default_factory=lambda: {GUILD})
    managed: set = field(default_factory=set)
    members: set = field(default_factory=set)
    lookups: int = 0

    def guild_ids(self):
        return self.owned | self.managed

    async def is_app_public(self):
        return self.is_public

    def is_owned_by_team(self, guild_id):
        return guild_id in self.owned

    async def is_managed_by_team(self, guild_id):
        return guild_id in self.managed

    async def has_member(self, guild_id, user_id):
        self.lookups += 1
        return (guild_id, user_id) in self.members


def start(chat, directory, limits=None, **agent):
    chat.start(limits=limits, **agent)
    chat.use_ports(directory=directory)


async def is_served(chat, actor):
    try:
        await chat.core.access.check(actor)
    except Refusal:
        return False
    return True


@pytest.mark.both_engines
async def test_a_public_app_serves_only_its_teams_servers_and_names_the_id_to_list(chat):
    start(chat, Directory(managed={GUILD * 3}))
    assert await is_served(chat, ALICE) and await is_served(chat, replace(ALICE, guild_id=GUILD * 3))
    with pytest.raises(Refusal, match=f"{ELSEWHERE.guild_id}, to ALLOWED_GUILDS"):
        await chat.core.access.check(ELSEWHERE)


@pytest.mark.parametrize("was_public", [False, True])
async def test_a_verdict_outlasts_a_change_of_the_public_bot_switch(chat, was_public):
    start(chat, Directory(is_public=was_public))
    assert await is_served(chat, ELSEWHERE) is not was_public
    start(chat, Directory(is_public=not was_public))
    assert await is_served(chat, ELSEWHERE) is not was_public


async def test_a_refused_server_is_served_once_the_owner_manages_it(chat):
    start(chat, Directory())
    assert not await is_served(chat, ELSEWHERE)
    start(chat, Directory(managed={ELSEWHERE.guild_id}))
    assert await is_served(chat, ELSEWHERE)


@pytest.mark.parametrize(
    ("limits", "at_home", "elsewhere"),
    [(Limits(serves_all_guilds=True), True, True), (Limits(frozenset({ELSEWHERE.guild_id})), False, True)],
)
async def test_allowed_guilds_overrides_every_verdict(chat, limits, at_home, elsewhere):
    start(chat, Directory())
    assert await is_served(chat, ALICE) and not await is_served(chat, ELSEWHERE)
    start(chat, Directory(), limits)
    assert (await is_served(chat, ALICE), await is_served(chat, ELSEWHERE)) == (at_home, elsewhere)


@pytest.mark.both_engines
@pytest.mark.parametrize(("home", "is_answered"), [(GUILD, True), (ELSEWHERE.guild_id, False)])
async def test_direct_messages_are_for_members_of_a_served_server_who_are_looked_up_once(chat, home, is_answered):
    directory = Directory(members={(home, ALICE.member.id)})
    start(chat, directory, Limits(allow_dms=True))
    assert await is_served(chat, ALICE) and not await is_served(chat, ELSEWHERE)
    assert [await is_served(chat, IN_PRIVATE) for _ in range(3)] == [is_answered] * 3
    assert directory.lookups == 1


async def test_a_direct_message_is_answered_before_any_server_has_been_judged(chat):
    start(chat, Directory(members={(GUILD, ALICE.member.id)}), Limits(allow_dms=True))
    assert await is_served(chat, IN_PRIVATE)


@pytest.mark.both_engines
async def test_a_roles_name_counts_in_the_only_server_and_in_the_owners_own(chat):
    async def may_use(actor):
        await chat.core.access.check(actor)
        roster = await chat.core.agents.roster(actor.guild_id)
        return replace(actor, role_names=frozenset({"staff"})).may_use(roster.agents["agent"])

    start(chat, Directory(is_public=False), roles=("staff",))
    assert await may_use(ELSEWHERE)
    assert await may_use(ALICE)
    assert not await may_use(ELSEWHERE)
    start(chat, Directory(), Limits(serves_all_guilds=True), roles=("staff",))
    assert await may_use(ALICE) and not await may_use(ELSEWHERE)
