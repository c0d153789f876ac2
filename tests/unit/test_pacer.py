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
