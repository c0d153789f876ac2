"""Each release, taken from git, runs on the rig. Then today's bot takes over what it stored and posted."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.knowledge import handbook
from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.script import Refuse, Say
from rig.world import new_user

RELEASES = {"0.1.0": "160c8fc", "0.2.0": "7160fdd"}


@pytest.fixture(scope="session", params=RELEASES.values(), ids=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = ["git", "archive", "--output", folder / "release.tar", request.param]
    if not shutil.which("git") or subprocess.run(archive, cwd=Path(__file__).parents[2]).returncode:
        pytest.skip("this checkout has no history")
    subprocess.run(["tar", "-xf", "release.tar"], cwd=folder, check=True)
    return folder


def command_of(release):
    return [sys.executable, "-c", f"import sys; sys.path[0] = {str(release)!r}; import bot.__main__", "run"]


def usages(options, path=()):
    """Each command's and option's path, with its type and whether it is required."""
    for option in options:
        yield (*path, option["name"]), (option.get("type", 1), bool(option.get("required")))
        yield from usages(option.get("options", ()), (*path, option["name"]))


@pytest.mark.both_engines
async def test_its_history_buttons_and_commands_go_on_working(stage, release):
    await take_over_from(release, stage)


async def test_so_do_they_with_a_key(stage, release):
    """0.2.0 encrypts the database itself. 0.1.0 knows no key, so the upgrade encrypts it."""
    stage.env["DATABASE_KEY"] = "a key for the upgrade"
    await take_over_from(release, stage)
    assert b"vermilion" not in (stage.folder / "data" / "threadwise.db").read_bytes()


async def take_over_from(release, stage):
    today = stage.command
    stage.command = command_of(release)
    await start_with_clock(stage, agent='approve = ["clock.*"]')
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    done = await stage.open_thread(stage.alice, "my word is vermilion")
    await stage.press(stage.mod, await stage.button(done, "Approve"), "Approve")
    await stage.sees(done, "That is all.")
    entry = await stage.button(stage.mod_channel, "Hide")
    waiting = await stage.open_thread(stage.bob, "and mine")
    approval = await stage.button(waiting, "Approve")
    stage.backend.will(Refuse(401))
    failed = await stage.open_thread(stage.bob, "this one fails")
    retry = await stage.button(failed, "Retry")
    await stage.quiet()  # the release gives no sign of having stored what it posted
    await stage.stop()
    released = dict(usages(stage.world.commands.values()))
    stage.guild.owner = new_user("sam")  # whose server stays on only because it has history
    stage.world.portal["bot_public"] = True

    stage.command = today
    await stage.start()
    await stage.until(lambda: "knowledge" in stage.world.commands, "the new commands")
    await stage.ready()
    assert f"before the upgrade: {stage.guild.id}" in stage.log()
    await stage.press(stage.mod, approval, "Approve")
    await stage.sees(waiting, "That is all.")
    stage.backend.will(Say("Second try."))
    await stage.press(stage.bob, retry, "Retry")
    await stage.sees(failed, "Second try.")
    assert "hour" in stage.answer(await stage.press(stage.alice, stage.with_button(done, "Details"), "Details"))
    _, request = await stage.exchange(stage.alice, done, "and my word?")
    assert "vermilion" in request.text and "tool_calls" in request.text and strikes(stage) == 2
    await stage.press(stage.mod, entry, "Hide")
    await stage.until(lambda: not stage.card(done, "hour"), "the card to be hidden")

    current = dict(usages(stage.world.commands.values()))
    assert all(current[path][0] == kind and current[path][1] <= needed for path, (kind, needed) in released.items())
    assert [
        path for path, (_, needed) in current.items() if needed and path not in released and path[:-1] in released
    ] == []


@pytest.mark.both_engines
@pytest.mark.parametrize("release", [RELEASES["0.2.0"]], indirect=True)
async def test_its_index_and_its_vectors_answer_though_their_folder_cannot_be_read(stage, release):
    folder = Path(handbook(stage.folder).location)
    (folder / "haus.md").write_text("# Lager\n\nDie Häuser stehen am Fluss.")
    settings = '[embeddings]\nprovider = "openai"\nmodel = "topics"\n[knowledge.handbook]\npath = "handbook"\n'
    configure(stage, agent='knowledge = ["handbook"]', extra=settings)
    today = stage.command
    stage.command = command_of(release)
    assert (await stage.cli("knowledge", "sync"))[0] == 0
    folder.rename(stage.folder / "moved")

    stage.command = today
    assert "kiln.md" in (await stage.cli("knowledge", "search", "--top", "1", "1222 degrees"))[1]
    assert "parking.md" in (await stage.cli("knowledge", "search", "--top", "1", "cycle"))[1]
    configure(stage, agent='knowledge = ["handbook"]', extra=settings + 'language = "de"')
    await stage.cli("knowledge", "sync")
    assert "haus.md" in (await stage.cli("knowledge", "search", "--top", "1", "Haus"))[1]


async def test_its_example_files_are_still_valid(stage, release):
    shutil.copy(release / ".env.example", stage.folder / ".env")
    shutil.copy(release / "threadwise.example.toml", stage.folder / "threadwise.toml")
    stage.env = {"ANTHROPIC_API_KEY": "unused"}
    await stage.start()
    await stage.ready()
    warnings = [line for line in stage.log().splitlines() if "WARNING" in line and "keep_env_agents" not in line]
    assert "Agents: helper, local." in stage.log() and warnings == []
