"""A reply that hit the model's length limit has a Continue button."""

import asyncio

import pytest

from rig.script import Finish, Say


@pytest.mark.embedded
async def test_continue_goes_on_once_however_often_it_is_pressed_and_outlives_a_restart(bot):
    bot.backend.will(Say("First knead the dough, and"), Finish("length"))
    bot.backend.will(Say("then let it rise."))
    thread = await bot.opened("how do I bake bread?")
    cut_off = dict(await bot.button(thread, "Continue"))
    await bot.stop()
    await bot.start()
    await asyncio.gather(*(bot.press(bot.alice, cut_off, "Continue") for _ in range(2)))
    await bot.sees(thread, "then let it rise.")
    await bot.settled()
    assert len(bot.backend.requests) == 2 and "First knead the dough" in bot.backend.requests[1].text
    assert "First knead the dough" in bot.shown(thread) and bot.shown(thread).count("asked me to go on") == 1
    assert "has gone on" in bot.answer(await bot.press(bot.alice, cut_off, "Continue"))
