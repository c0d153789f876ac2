"""`doctor` names the upgrade steps that apply, and no others."""

from dataclasses import replace

from bot.cli.upgrade_steps import held_tools, steps_for
from bot.config.load import Config
from bot.config.settings import Settings
from bot.domain.guilds import Verdict
from bot.domain.money import FREE
from bot.store import guilds
from bot.tools.calculator import calculator
from bot.tools.functions import function_tool


async def steps(chat, env, **agent):
    settings = Settings.of(env)
    chat.start(limits=settings.limits, **agent)
    config = Config(settings, {"agent": chat.core.agents.configured.agents["agent"]}, {}, frozenset())
    return "\n".join([line async for line in steps_for(config, chat.core, None)])


async def test_a_new_set_up_with_a_price_has_none(chat):
    assert await steps(chat, {}, price=FREE, roles=("staff",)) == ""


async def test_an_upgraded_one_is_told_of_each_default_that_it_has_not_set(chat):
    for guild_id in (11, 12):
        await chat.db.write(guilds.save_verdict, guild_id, Verdict.HISTORY)
    told = await steps(chat, {}, roles=("staff", "77"))
    for words in ("upgrade: 11, 12.", "own: staff.", "No price is known", "MAX_MEMBER_TOKENS", "RETENTION_DAYS=365"):
        assert words in told
    settled = {"ALLOWED_GUILDS": "11", "MAX_MEMBER_TOKENS": "none", "RETENTION_DAYS": "365"}
    assert await steps(chat, settled, roles=("staff",), price=FREE) == ""


async def test_the_tools_that_now_wait_are_named(chat):
    tools = [replace(function_tool(calculator, name), may_destroy=True) for name in ("wipe", "drop", "move")]
    chat.start("", tools, tools=("*",), approve=("drop",), auto_approve=("move",))
    (line,) = [line async for line in held_tools(chat.core.agents.configured.agents.values(), chat.core.toolbox)]
    assert "moderator: wipe." in line
