import os
import re
import tomllib
from pathlib import Path

import pytest
from discord.app_commands import ContextMenu

from bot.app import feature_classes
from bot.cli.main import parser
from bot.cli.setup import save
from bot.config import schema
from bot.config.load import build_config, load_config
from bot.config.settings import Settings
from bot.discord_ui.commands.tree import all_commands
from bot.domain.errors import SetupError
from bot.domain.keys import Keys

ROOT = Path(__file__).parents[2]
AGENT = '[providers.p]\nkind = "openai"\nbase_url = "http://localhost/v1"\n[agents.a]\nprovider = "p"\nmodel = "m"\n'


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def write(name, text):
    Path(name).write_bytes(text.encode())


def test_the_example_env_needs_only_a_token_and_a_key():
    example = read(".env.example")
    write(".env", example)
    assert list(load_config().agents) == ["demo"]
    write(".env", re.sub(r"(?m)^# (\w+=)", r"\1", example).replace("OPENAI_API_KEY=", "OPENAI_API_KEY=k"))
    config = load_config()
    assert config.settings == Settings.of({}), "the commented lines show the defaults"
    assert config.agents["openai"].provider.kind == "openai-responses"
    assert config.agents["openai"].tools[:5] == ("calculator", "python", "web_search", "web_fetch", "chart")


def test_the_environment_alone_switches_voice_on_and_names_what_it_lacks():
    write(".env", "TRANSCRIPTION_MODEL=whisper-1\nOPENAI_BASE_URL=http://localhost/v1\nOPENAI_MODEL=m")
    transcription = load_config().transcription
    assert (transcription.provider.name, transcription.model) == ("openai", "whisper-1")
    write(".env", "TRANSCRIPTION_MODEL=whisper-1\nANTHROPIC_API_KEY=k")
    with pytest.raises(SetupError, match="TRANSCRIPTION_MODEL needs OPENAI_API_KEY"):
        load_config()


def test_both_database_keys_are_read_and_masked():
    new, old = "n" * 32, "o" * 32
    write(".env", f"DATABASE_KEY={new}\nDATABASE_OLD_KEY={old}")
    config = load_config()
    assert config.settings.database_keys == Keys(new, old=old) and {new, old} <= set(config.secrets)


@pytest.mark.parametrize(
    ("server", "vision", "seeing"),
    [
        ("", "", ["openai", "anthropic"]),
        ("", "Off", []),
        ("http://localhost/v1", "", ["anthropic"]),
        ("http://localhost/v1", "true", ["openai", "anthropic", "assistive"]),
        ("http://localhost/v1", "false", []),
    ],
)
def test_vision_switches_pictures_for_the_agents_that_can_see(server, vision, seeing):
    keys = "".join(f"{name}_API_KEY=k\n" for name in ("OPENAI", "ANTHROPIC", "ASSISTIVE", "HOLOWORLD"))
    write(".env", f"{keys}HOLOWORLD_AGENT_ID=a\nOPENAI_MODEL=m\nOPENAI_BASE_URL={server}\nVISION={vision}")
    assert [name for name, agent in load_config().agents.items() if agent.vision] == seeing


def test_vision_leaves_the_demo_and_the_config_files_agents_alone():
    write(".env", "VISION=true")
    assert not load_config().agents["demo"].vision
    write("threadwise.toml", AGENT)
    assert not load_config().agents["a"].vision


def test_the_example_config_loads():
    write("threadwise.toml", read("threadwise.example.toml"))
    write(".env", "ANTHROPIC_API_KEY=k")
    assert list(load_config().agents) == ["helper", "local"]


def test_every_provider_in_the_docs_loads():
    blocks = re.findall(r"```toml\n(.*?)```", read("docs/providers.md"), re.S)
    assert len(blocks) >= 7
    for block in blocks:
        keys = dict.fromkeys(re.findall(r'"(\w+_KEY)"', block), "k")
        assert "demo" not in build_config(Settings.of({}), tomllib.loads(block), keys).agents


def test_files_as_people_save_them():
    write(".env", '\ufeffDISCORD_TOKEN = " abc "\r\nALLOWED_GUILDS=1, 2,\r\nALLOW_DMS=\r\n')
    write("threadwise.toml", "\ufeff" + AGENT.replace("\n", "\r\n"))
    config = load_config()
    assert (config.settings.discord_token, config.settings.allowed_guilds, list(config.agents)) == (
        "abc",
        (1, 2),
        ["a"],
    )


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("threadwise.toml", '[knowledge.wiki]\nurl = "https://me:pass@example.org"', "cannot hold a login"),
        ("threadwise.toml", AGENT + "modle = 1", "Did you mean `model`"),
        ("threadwise.toml", AGENT + "tools = 'calculator'", "a list in"),
        ("threadwise.toml", AGENT + "oops", "must be TOML"),
        ("threadwise.toml", AGENT.replace('"openai"', '"holoworld"'), "set where the agent runs"),
        ("threadwise.toml", AGENT.replace("base_url", "#"), "OPENAI_API_KEY"),
        (".env", "OPENAI_BASE_URL=http://localhost/v1", "OPENAI_MODEL"),
        (".env", "HOLOWORLD_API_KEY=k", "HOLOWORLD_AGENT_ID"),
        (".env", "ALLOWED_GUILDS=mine", "ALLOWED_GUILDS"),
        (".env", "VISION=sometimes", "VISION must be true or false"),
        (".env", "CONTEXT_MESSAGES=101", "CONTEXT_MESSAGES"),
        (".env", "SHARD_COUNT=2\nSHARD_IDS=2", "below that count"),
    ],
)
def test_a_mistake_is_named(name, text, words):
    write(name, text)
    with pytest.raises(SetupError, match=words):
        load_config()


def test_saving_settings_keeps_what_is_there():
    write(".env", "\ufeffDISCORD_TOKEN=old\r\n# mine\r\nOTHER='a b'")
    save({"DISCORD_TOKEN": "new", "OPENAI_MODEL": "a #b"})
    assert Path(".env").read_text().splitlines() == [
        "DISCORD_TOKEN=new",
        "# mine",
        "OTHER='a b'",
        "OPENAI_MODEL='a #b'",
    ]
    assert Path(".env").stat().st_mode & 0o077 == 0


def test_saving_a_setting_replaces_it_in_any_letter_case():
    write(".env", "openai_base_url=http://localhost/v1\n")
    save({"OPENAI_BASE_URL": "", "OPENAI_API_KEY": "k"})
    assert load_config().agents["openai"].provider.base_url == "https://api.openai.com/v1"


def test_the_reference_lists_exactly_the_settings_and_keys():
    listed = set(re.findall(r"(?m)^\| `(\w+)` \|", read("docs/configuration.md")))
    tables = (schema.ProviderTable, schema.AgentTable, schema.McpTable)
    tables += (schema.KnowledgeTable, schema.EmbeddingsTable, schema.TranscriptionTable)
    keys = {"default_agent", "keep_env_agents", *(key for table in tables for key in table.model_fields)}
    assert listed == keys | {name.upper() for name in Settings.model_fields}


def test_the_reference_lists_exactly_the_commands():
    def usage(command):
        options = (option.name if option.required else f"[{option.name}]" for option in command.parameters)
        return " ".join([f"/{command.qualified_name}", *options])

    reference = read("docs/commands.md")
    slash = [command for command in all_commands(feature_classes()) if not isinstance(command, ContextMenu)]
    commands = [leaf for command in slash for leaf in getattr(command, "commands", [command])]
    names = {f"/{command.name}" for command in slash}  # so that a feature can be removed without its docs
    listed = {row for row in re.findall(r"(?m)^\| `(/.*?)` \|", reference) if row.split()[0] in names}
    assert listed == set(map(usage, commands))
    subcommands = re.findall(r"(?m)^    ([a-z-]+)", parser().format_help())
    assert set(re.findall(r"(?m)^\| `threadwise ([a-z-]+)", reference)) == set(subcommands)
