"""Tests what a feature can add to the agents' tools and to `/server`."""

import discord
import pytest
from discord import app_commands

from bot import app
from bot.config.load import build_config
from bot.config.settings import Settings
from bot.discord_ui.commands.tree import all_commands
from bot.discord_ui.feature import DiscordFeature

KEYS = {"OPENAI_API_KEY": "one", "HOLOWORLD_API_KEY": "two", "HOLOWORLD_AGENT_ID": "three"}
OWN_AGENT = {"providers": {"p": {"kind": "openai"}}, "agents": {"openai": {"provider": "p", "model": "m"}}}


@app_commands.command(description="Look at the sky")
async def weather(interaction: discord.Interaction) -> None:
    pass


class Weather(DiscordFeature):
    default_tools = ("forecast",)
    server_commands = (weather,)


@pytest.mark.parametrize(
    ("tables", "env", "having_it"),
    [({}, KEYS, ["openai"]), ({}, KEYS | {"TOOLS": "calculator"}, []), (OWN_AGENT, KEYS, []), ({}, {}, [])],
)
def test_a_default_tool_goes_only_to_agents_whose_tools_the_owner_has_not_chosen(monkeypatch, tables, env, having_it):
    monkeypatch.setattr(app, "feature_classes", lambda: [Weather])
    config = app.with_default_tools(build_config(Settings.of({}), tables, env))
    assert [name for name, agent in config.agents.items() if agent.lists("forecast")] == having_it


def test_a_subcommand_is_under_server_only_while_its_feature_is_in_use():
    def subcommands(features):
        (group,) = (command for command in all_commands(features) if command.name == "server")
        return {command.qualified_name for command in group.commands}

    assert subcommands([Weather]) - subcommands([]) == {"server weather"}
