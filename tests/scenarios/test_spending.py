"""These scenarios show what the commands say about the default ceiling and about assumed prices."""

import pytest

from rig.config import configure


@pytest.mark.embedded
async def test_commands_tell_of_the_default_ceiling_and_of_what_is_assumed(stage):
    async def answer(command, **options):
        return stage.answer(await stage.slash(stage.mod, stage.general, command, **options))

    configure(stage)
    await stage.start()
    limited = await answer("server spending", monthly=5)
    assert "I know no price" in limited and "$10 a million" in limited
    await stage.opened(user=stage.mod)
    assert "On models that are not free, 4,999,880 of 5,000,000 are left." in await answer("usage")
    shown, costs = await answer("server show"), await answer("audit costs")
    assert "ceiling is 5,000,000 on models that are not free" in shown and "$0.0020 is assumed" in shown
    assert "price unknown for 120 tokens" in costs and "$0.0020 is assumed" in costs and "$10 a million" in costs
    assert "9,000,000, but the bot owner's ceiling is 5,000,000" in await answer("server budget", tokens=9_000_000)
    assert "5,000,000" not in await answer("server budget", tokens=1000) + await answer("usage")
