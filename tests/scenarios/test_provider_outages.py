"""What staff see of a failing provider in Discord and in the metrics."""

import aiohttp
import pytest

from rig.config import configure
from rig.ports import free_port
from rig.script import Refuse

pytestmark = [pytest.mark.embedded, pytest.mark.slow]


async def test_check_the_log_channel_and_the_metrics_show_a_refused_key_until_it_works(stage):
    async def seen():
        await stage.settled()
        async with aiohttp.ClientSession() as session:
            metrics = await (await session.get(f"http://127.0.0.1:{port}/metrics")).text()
        return stage.answer(await stage.slash(stage.mod, stage.general, "server check")), metrics

    configure(stage)
    port = free_port()
    stage.env = {"HEALTH_PORT": str(port)}
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    outage = 'threadwise_outage{fault="login",service="providers.openai"}'

    stage.backend.will(Refuse(401, "Incorrect API key provided."))
    await stage.sees(await stage.open_thread(stage.alice, "hi"), "Try again later. openai refused the API key")
    await stage.sees(stage.mod_channel, "refuses the bot's key")
    check, metrics = await seen()
    assert "❌ The provider **openai** refuses" in check and f"{outage} 1.0" in metrics

    await stage.opened("hi")
    await stage.sees(stage.mod_channel, "answers again")
    check, metrics = await seen()
    assert "✅" in check and f"{outage} 0.0" in metrics


async def test_a_servers_own_agent_uses_its_bases_list_with_roles_by_name(stage):
    senior = '[agents.senior]\nprovider = "anthropic"\nmodel = "large"\nroles = ["mods"]\n'
    configure(
        stage, "base", extra=f'{senior}[agents.base]\nprovider = "openai"\nmodel = "small"\nfallback = ["senior"]'
    )
    await stage.start()
    form = await stage.slash(stage.mod, stage.general, "server agent", name="tutor", base="base")
    await stage.submit(stage.mod, form, "Teach.")
    await stage.slash(stage.mod, stage.general, "agent", name="tutor")
    stage.backend.will(Refuse(402))
    thread = await stage.open_thread(stage.mod, "hi")
    await stage.sees(thread, "tutor is not available now, so this question went to senior.")
    await stage.sees(thread, "-# senior · large")
