"""An owner names the first agent, adds a second and keeps the first, and is told when a restart is needed."""

import asyncio
import io
import os
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from bot.app import with_default_tools
from bot.cli import setup, setup_provider
from bot.config import watch
from bot.config.load import build_config, load_config
from bot.config.settings import Settings
from bot.domain.errors import SetupError
from harness.in_process import until

ENV = {"OPENAI_BASE_URL": "http://localhost:1/v1", "OPENAI_API_KEY": "first-key", "OPENAI_MODEL": "small"}
TUTOR = '[agents.tutor]\nprovider = "openai"\nmodel = "large"\n'


def config_of(toml="", **env):
    return build_config(Settings.of({}), tomllib.loads(toml), ENV | env)


def test_the_first_agent_takes_its_name_instructions_and_models_from_the_environment():
    config = config_of(AGENT_NAME="marlowe", INSTRUCTIONS="Be dry.", OPENAI_MODEL="small, large", ANTHROPIC_API_KEY="k")
    first = config.agents["marlowe"]
    assert list(config.agents) == ["marlowe", "anthropic"] and config.agents_with_default_tools == set(config.agents)
    assert (first.instructions, first.model, first.models) == ("Be dry.", "small", ("small", "large"))


def test_an_agent_in_the_file_borrows_a_provider_and_the_owner_is_told_which_agent_is_gone():
    config = config_of(TUTOR)
    assert list(config.agents) == ["tutor"] and config.agents["tutor"].provider.api_key == "first-key"
    (warning,) = config.warnings
    assert "gone: openai" in warning and "keep_env_agents = true" in warning
    assert config_of(f"keep_env_agents = false\n{TUTOR}").warnings == ()


def test_a_kept_agent_is_as_it_was_and_gets_no_collection_of_another_agents():
    config = config_of(f'keep_env_agents = true\n{TUTOR}knowledge = ["staff"]\n[knowledge.staff]\npath = "staff"')
    assert list(config.agents) == ["openai", "tutor"] and config.warnings == ()
    assert config.agents["openai"] == config_of().agents["openai"] and config.agents_with_default_tools == {"openai"}


def test_two_agents_cannot_share_a_name():
    with pytest.raises(SetupError, match="same name"):
        config_of(f"keep_env_agents = true\n{TUTOR}", AGENT_NAME="tutor")


def test_a_providers_table_cannot_change_a_kept_agent():
    with pytest.raises(SetupError, match="would change an agent from the environment"):
        config_of(f'keep_env_agents = true\n{TUTOR}[providers.openai]\nkind = "openai"')


class Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def answering(tmp_path, monkeypatch):
    """Runs `setup` with these answers, as a person at a terminal. Discord and the provider accept anything."""

    async def models(provider):
        return ["small", "large"]

    def run(*answers):
        keyboard = Keyboard("\n".join(answers) + "\n")
        monkeypatch.setattr("sys.stdin", keyboard)
        monkeypatch.setattr("getpass.getpass", lambda *_, **__: keyboard.readline().strip())
        monkeypatch.setattr("rich.console.getpass", lambda *_, **__: keyboard.readline().strip(), raising=False)
        setup.set_up()
        assert keyboard.read() == ""
        return load_config()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(setup, "_token", lambda current: ("token", "link"))
    monkeypatch.setattr(setup_provider, "list_models", models)
    monkeypatch.setattr(setup_provider, "try_agent", mock.AsyncMock())
    with mock.patch.dict(os.environ, clear=True):
        yield run


FIRST_RUN = ("8", ENV["OPENAI_BASE_URL"], "first-key", "2,1", "marlowe", 'Say "it\'s $5" # twice', "lots", "$20")


def test_setup_asks_for_the_agent_and_a_limit_and_checks_the_folder(answering, capsys):
    Path("docs").mkdir()
    Path("docs/rules.md").write_text("# Rules")
    config = answering(*FIRST_RUN, "dosc", "docs", "n", "n")
    agent = config.agents["marlowe"]
    assert (agent.model, agent.models, agent.instructions) == ("large", ("large", "small"), FIRST_RUN[5])
    assert config.settings.max_monthly_dollars == 20 and agent.knowledge == ("knowledge",)
    assert "There is no folder" in capsys.readouterr().out


def test_setup_adds_agents_and_keeps_the_first_as_it_was(answering):
    first = with_default_tools(answering(*FIRST_RUN, "", "n", "n")).agents["marlowe"]
    answering("2", "marlowe", "tutor", "8", ENV["OPENAI_BASE_URL"], "", "1", "Go slowly.", "n")
    assert "[providers" not in Path("threadwise.toml").read_text()
    config = answering("2", "poet", "8", "http://localhost:2/v1", "second-key", "2", "", "n")
    agents = with_default_tools(config).agents
    assert list(agents) == ["marlowe", "tutor", "poet"] and agents["marlowe"] == first and config.warnings == ()
    assert agents["tutor"].provider == first.provider and agents["tutor"].tools == first.tools
    assert agents["poet"].provider.api_key == "second-key" and "second-key" not in Path("threadwise.toml").read_text()


async def test_the_log_asks_for_a_restart_once_for_a_changed_file(tmp_path, monkeypatch, caplog):
    looks = []
    fingerprints = watch._fingerprints
    monkeypatch.setattr(watch, "SECONDS_BETWEEN_LOOKS", 0.001)
    monkeypatch.setattr(watch, "_fingerprints", lambda paths: (fingerprints(paths), looks.append(1))[0])
    watching = asyncio.create_task(watch.keep_watching([tmp_path / "threadwise.toml"]))
    await until(lambda: looks)
    (tmp_path / "threadwise.toml").touch()
    seen = len(looks)
    await until(lambda: len(looks) > seen + 4)
    watching.cancel()
    assert [record.getMessage().rpartition("/")[2] for record in caplog.records] == [
        "threadwise.toml has changed. Restart the bot to apply the change."
    ]


def test_setup_takes_no_answer_that_would_not_do_what_the_owner_means(answering, capsys):
    Path("photos").mkdir()
    Path("photos/kiln.png").touch()
    instructions = ("It costs ${PRICE}.", "Be dry.")
    knowledge = ("htp://x", "www.example.org", "photos", "https://example.org/docs")
    config = answering(*FIRST_RUN[:5], *instructions, "0", "n", "5", *knowledge, "n", "n")
    assert config.agents["marlowe"].instructions == "Be dry." and config.settings.max_monthly_dollars == 5
    assert [source.location for source in config.knowledge] == ["https://example.org/docs"]
    assert "no documents" in capsys.readouterr().out


def test_a_second_setup_can_remove_the_limit_and_the_knowledge(answering):
    answering(*FIRST_RUN, "https://example.org/docs", "n", "n")
    config = answering("1", "8", ENV["OPENAI_BASE_URL"] + "/", "", "1", "", "", "none", "None", "n", "n")
    assert config.settings.max_monthly_dollars is None and not config.knowledge
    assert config.agents["marlowe"].provider.api_key == "first-key"


def test_two_agents_cannot_differ_only_in_their_capitals(answering):
    answering(*FIRST_RUN, "", "n", "n")
    config = answering("2", "Marlowe", "tutor", "8", ENV["OPENAI_BASE_URL"], "", "1", "", "n")
    assert list(config.agents) == ["marlowe", "tutor"]
