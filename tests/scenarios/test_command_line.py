"""Starting, setup, doctor, backups and the terminal chat."""

import shutil
import sqlite3

import pytest

from rig.backend import API_KEY
from rig.clock import clock_table, strikes
from rig.config import configure
from rig.rest import TOKEN, Fault
from rig.script import Refuse, Say, Tool


@pytest.mark.parametrize("fault", ["no token", "wrong token", "typo"])
async def test_a_bad_setup_is_named_without_a_traceback(stage, fault):
    configure(stage, agent='instrutcions = "x"' if fault == "typo" else "")
    stage.env = {"no token": {"DISCORD_TOKEN": ""}, "wrong token": {"DISCORD_TOKEN": "MTAw.no.no"}, "typo": {}}[fault]
    process = await stage.launch()
    await stage.until(lambda: process.returncode is not None, "the bot to exit", 30)
    assert process.returncode != 0
    assert ("instrutcions" if fault == "typo" else "DISCORD_TOKEN") in stage.log()
    assert "Traceback" not in stage.log()


async def test_the_terminal_chat_needs_no_discord(stage):
    configure(stage, "holoworld")
    stage.env = {"DISCORD_TOKEN": ""}
    stage.backend.will(Tool("browsing", "tide times", "High tide 06:12"), Say("Go at six."))
    status, printed = await stage.cli("chat", typed="when is high tide?\nand low tide?\n")
    assert status == 0, printed
    assert all(part in printed for part in ("browsing", "tide times", "06:12", "Go at six.", "Fine."))
    assert "Go at six." in stage.backend.requests[-1].text and stage.rest.calls == []


async def test_with_nothing_configured_the_demo_agent_runs_a_real_tool(stage):
    stage.env = {"DISCORD_TOKEN": ""}
    status, printed = await stage.cli("chat", typed="12 * 34 + 56\n")
    assert status == 0 and "calculator" in printed and "464" in printed


async def test_the_demo_agent_draws_a_chart_and_cites_a_page(stage):
    stage.env = {"DISCORD_TOKEN": ""}
    status, printed = await stage.cli("chat", typed="chart tea 3, coffee 9\nhow do I add knowledge?\n")
    assert status == 0 and "chart.png" in printed and "█ 9" in printed
    assert "the search is real" in printed and printed.count("[1]") >= 2


async def test_doctor_gives_the_invite_link_and_names_a_missing_intent(stage):
    configure(stage)
    status, printed = await stage.cli("doctor")
    assert status == 0 and f"client_id={stage.world.bot['id']}" in printed
    stage.rest.application_flags = 0
    status, printed = await stage.cli("doctor")
    assert status != 0 and "message content" in printed.lower() and "Traceback" not in printed


async def test_doctor_names_the_portal_settings_that_break_the_bot_and_only_warns_of_a_missing_policy(stage):
    configure(stage)
    status, printed = await stage.cli("doctor")
    assert status == 0 and "no privacy policy" in printed
    stage.world.portal |= {"interactions_endpoint_url": "https://example.org/old", "bot_require_code_grant": True}
    stage.world.portal |= {"privacy_policy_url": "https://example.org/privacy"}
    status, printed = await stage.cli("doctor")
    endpoint, grant = [line for line in printed.splitlines() if line.startswith("FAULT")]
    assert status == 1 and "Interactions Endpoint URL" in endpoint and "Code Grant" in grant
    assert "privacy policy" not in printed


async def test_a_near_miss_in_the_env_file_is_warned_of_by_doctor_and_at_the_start(stage):
    configure(stage)
    (stage.folder / ".env").write_text("LOG_LEVLE=debug\n")
    warning = "line 1: LOG_LEVLE is not a setting. Did you mean LOG_LEVEL?"
    status, printed = await stage.cli("doctor")
    assert status == 0 and warning in printed
    await stage.start()
    assert warning in stage.log()


async def test_a_backup_of_a_running_bot_is_whole(stage):
    configure(stage)
    await stage.start()
    await stage.sees(await stage.open_thread(stage.alice, "my colour is teal"), "Fine.")
    status, _ = await stage.cli("backup", "copy.db")
    assert status == 0 and "my colour is teal" in "".join(sqlite3.connect(stage.folder / "copy.db").iterdump())


async def test_without_a_token_or_the_intent_it_says_what_to_do(stage):
    stage.rest.application_flags = 0
    status, printed = await stage.cli("run")
    assert status == 1 and "Message Content Intent" in printed and "Traceback" not in printed
    stage.env = {"DISCORD_TOKEN": ""}
    status, printed = await stage.cli()
    assert status == 1 and "DISCORD_TOKEN" in printed and "threadwise chat" in printed


async def test_setup_checks_each_answer_and_writes_an_env_that_runs(stage):
    (stage.folder / ".env").write_text("# mine\nALLOW_DMS=true\n")
    stage.env, address = {"DISCORD_TOKEN": ""}, f"{stage.world.base_url}/openai/v1"
    answers = ["wrong", TOKEN, "8", address, "bad-key", "2", "8", address, API_KEY, "2", "n"]
    status, printed = await stage.cli("setup", typed="\n".join(answers) + "\n")
    assert status == 0 and "refused DISCORD_TOKEN" in printed and "refused the API key" in printed, printed
    assert "client_id=" in printed and TOKEN not in printed and API_KEY not in printed
    assert (stage.folder / ".env").read_text().startswith("# mine\nALLOW_DMS=true\n")
    await stage.start()
    assert "openai · large" in stage.shown(await stage.opened())


async def test_the_demo_agent_shows_a_card_in_discord(stage):
    await stage.start()
    thread = await stage.opened("what is 12 * 34 + 56?")
    assert "scripted" in stage.shown(thread) and "464" in stage.shown(thread) and stage.card(thread, "calculator")


async def test_the_terminal_asks_for_approval_and_keeps_its_history_beside_a_running_bot(stage):
    configure(stage, agent='tools = ["clock.*"]\napprove = ["clock.*"]', extra=clock_table(stage))
    await stage.start()
    for _ in range(2):
        stage.backend.will(Tool("clock__strike", '{"hour":3}'))
        stage.backend.will(Say("Bong\x1b[2J."))
    status, printed = await stage.cli("chat", typed="my colour is teal\ny\n/model large\nagain\nn\n")
    assert status == 0 and "bong x3" in printed and "Denied" in printed and "\x1b" not in printed, printed
    assert strikes(stage) == 1 and stage.backend.requests[-1].body["model"] == "large"
    await stage.cli("chat", typed="/agent anthropic\nwhich colour?\n")
    assert stage.backend.requests[-1].dialect == "anthropic" and "teal" in stage.backend.requests[-1].text
    await stage.opened()


async def test_doctor_names_every_fault_and_warns_of_a_public_app(stage):
    configure(stage, extra='[mcp.gone]\ncommand = "no-such-program"')
    stage.rest.public = True
    stage.backend.otherwise = lambda request: [Refuse(404) if request.dialect == "anthropic" else Say("OK")]
    (stage.folder / "data").mkdir()
    (stage.folder / "data/threadwise.db").write_text("not a database " * 99)
    status, printed = await stage.cli("doctor")
    faults = [line for line in printed.splitlines() if line.startswith("FAULT")]
    assert status == 1 and "ALLOWED_GUILDS" in printed and len(faults) == 3
    assert all(word in fault for word, fault in zip(("damaged", "anthropic", "[mcp.gone]"), faults, strict=True))


async def test_a_backup_is_restored_as_the_docs_say(bot):
    thread = await bot.opened("my colour is teal")
    assert (await bot.cli("backup", "copy.db"))[0] == 0
    assert (await bot.cli("backup", "data/threadwise.db"))[0] == 1
    await bot.stop()
    for path in bot.folder.glob("data/threadwise.db*"):
        path.unlink()
    shutil.copy(bot.folder / "copy.db", bot.folder / "data/threadwise.db")
    await bot.start()
    assert "teal" in (await bot.exchange(bot.alice, thread, "which colour?"))[1].text


async def test_a_failed_sync_of_the_commands_is_tried_again(stage):
    stage.rest.faults.append(Fault("sync_commands", 503))
    await stage.start()
    assert "chat" in stage.world.commands and stage.world.commands["audit"]["contexts"] == [0]
