import asyncio

from bot.discord_ui.delivery.pacer import Pacer, Priority


async def test_first_text_goes_first_then_endings_then_the_longest_waiting():
    async def wait(name, priority):
        await pacer.take(lambda: priority)
        served.append(name)

    pacer, served = Pacer(5), []
    for _ in range(5):
        (await pacer.take(lambda: Priority.FIRST_TEXT)).spend()
    arrivals = {"log": Priority.BACKGROUND, "older": Priority.UPDATE, "newer": Priority.UPDATE}
    arrivals |= {"ending": Priority.ENDING, "first": Priority.FIRST_TEXT}
    await asyncio.gather(*(wait(*arrival) for arrival in arrivals.items()))
    assert served == ["first", "ending", "older", "newer", "log"]


async def test_a_turn_that_ends_while_it_waits_moves_up():
    async def wait(name):
        await pacer.take(lambda: priorities[name])
        served.append(name)

    pacer, served = Pacer(2), []
    for _ in range(2):
        (await pacer.take(lambda: Priority.FIRST_TEXT)).spend()
    priorities = dict.fromkeys(["older", "newer"], Priority.UPDATE)
    waiting = asyncio.gather(*map(wait, priorities))
    await asyncio.sleep(0)
    assert pacer.waiting == 2
    priorities["newer"] = Priority.ENDING
    await waiting
    assert served == ["newer", "older"]
