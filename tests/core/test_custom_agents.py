"""The agents that a server makes for itself."""

from dataclasses import replace

import pytest

from bot.core.services.custom_agents import MAX_AGENTS, AgentEdits
from bot.domain.errors import Refusal
from bot.domain.money import Price
from bot.domain.places import Pick
from bot.domain.turns import TurnState
from harness.in_process import ALICE, GUILD, MANAGER, MOD, MODS, until
from rig.backend import API_KEY


async def make(chat, name="pirate", instructions="Say arr.", by=MANAGER, **edits):
    draft_id, _ = await chat.core.custom_agents.draft(by, name, AgentEdits(**edits))
    return await chat.core.custom_agents.finish(by, draft_id, instructions)


async def agents(chat, guild_id=GUILD):
    return (await chat.core.agents.roster(guild_id)).agents


@pytest.mark.both_engines
async def test_it_adds_instructions_and_keeps_all_else_of_its_base(chat):
    kept = {"tools": ("calculator",), "approve": ("calculator",), "roles": ("staff",), "price": Price(1, 2)}
    chat.start(instructions="Be kind.", models=("large",), **kept)
    await make(chat, instructions=f"Say arr. {API_KEY}", model="large", role_id=MODS)
    pirate = (await agents(chat))["pirate"]
    assert pirate.instructions.startswith("Be kind.\n\nSay arr.") and API_KEY not in pirate.instructions
    assert {key: getattr(pirate, key) for key in kept} == kept
    assert await chat.core.agents.models(pirate) == ["large", "small"]
    staff = frozenset({"staff"})
    people = (MOD, replace(ALICE, role_names=staff), replace(MOD, role_names=staff))
    assert [person.may_use(pirate) for person in people] == [False, False, True]
    assert "pirate" not in await agents(chat, GUILD + 1)


async def test_an_edit_keeps_what_it_leaves_out_and_its_form_outlives_a_restart(chat):
    chat.start()
    await make(chat, base="open", model="large", description="Salty", role_id=MODS)
    draft_id, draft = await chat.core.custom_agents.draft(MANAGER, " PIRATE ", AgentEdits(role_id=GUILD))
    assert draft.instructions == "Say arr." and (await agents(chat))["pirate"].role_id == MODS
    await chat.restart()
    custom = await chat.core.custom_agents.finish(MANAGER, draft_id, "Say ahoy.")
    assert (custom.name, custom.model, custom.description, custom.role_id) == ("pirate", "large", "Salty", 0)
    assert (await make(chat, base="agent")).model == ""
    with pytest.raises(Refusal, match="expired"):
        await chat.core.custom_agents.finish(MANAGER, draft_id, "again")


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"by": MOD}, "Manage Server"),
        ({"name": "Ｏpen"}, "owner's agents"),
        ({"name": "open\u200b"}, "visible"),
        ({"base": "agent"}, "does not allow"),
        ({"base": "first"}, "only those can be a base"),
        ({"model": "huge"}, "not a model"),
    ],
)
async def test_what_would_widen_the_owners_offer_is_refused(chat, given, why):
    chat.start(extendable=False)
    assert (await make(chat, "first")).base == "open"
    with pytest.raises(Refusal, match=why):
        await make(chat, **given)


async def test_holoworld_is_no_base(chat):
    chat.start("holoworld")
    with pytest.raises(Refusal, match="set where it runs"):
        await make(chat, base="agent")


async def test_the_limit_holds_for_forms_that_are_open_together(chat):
    chat.start()
    draft_id, _ = await chat.core.custom_agents.draft(MANAGER, "late", AgentEdits())
    for number in range(MAX_AGENTS):
        await make(chat, f"a{number}")
    await make(chat, "a0", "An edit is no new one.")
    with pytest.raises(Refusal, match=str(MAX_AGENTS)):
        await chat.core.custom_agents.finish(MANAGER, draft_id, "")


@pytest.mark.parametrize("what_goes", ["it", "its base"])
async def test_when_it_goes_a_thread_is_told_once_and_gets_an_agent_that_the_member_may_use(chat, what_goes):
    chat.start()
    await make(chat)
    await chat.core.controls.choose(ALICE, chat.place, Pick("pirate"))
    await chat.ask("ahoy")
    if what_goes == "it":
        await chat.core.custom_agents.remove(MANAGER, "Pirate")
    chat.start(roles=("staff",), extendable=what_goes == "it")
    told, next_one = await chat.ask(), await chat.ask()
    assert (told.agent, told.state) == ("open", TurnState.DONE) and "ahoy" in chat.model.read()
    assert "pirate is no longer" in str(told.remarks[0]) and not next_one.remarks


async def test_a_question_that_was_already_waiting_gets_no_agent_beyond_its_members_roles(chat):
    chat.start(roles=("staff",))
    await make(chat, base="open")
    await chat.core.controls.choose(ALICE, chat.place, Pick("pirate"))
    release = chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second")
    await chat.core.custom_agents.remove(MANAGER, "pirate")
    release.set()
    assert [(turn.agent, len(turn.remarks)) for turn in await chat.turns()] == [("pirate", 0), ("open", 1)]
