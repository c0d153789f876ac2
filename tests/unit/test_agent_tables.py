"""The keys that each kind of agent may have, and the list of fallbacks."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from bot.backends.client import DIALECTS
from bot.config.load import build_config
from bot.config.settings import Settings
from bot.config.vendors import DEFAULT_ENDPOINTS
from bot.domain.errors import SetupError
from bot.domain.kinds import ABILITIES, Kind


def agents_in(text):
    return build_config(Settings.of({}), tomllib.loads(text), {"LIBRARY_KEY": "k"}).agents


def remote(kind, keys="", address='base_url = "http://localhost/agent/"'):
    return agents_in(f'[providers.p]\nkind = "{kind}"\n{address}\n[agents.own]\nprovider = "p"\n{keys}')["own"]


def test_every_kind_is_declared_everywhere():
    assert set(get_args(Kind)) == set(ABILITIES) == set(DEFAULT_ENDPOINTS) == {*DIALECTS, "demo"}


def test_a_remote_agents_address_is_required_and_keeps_its_final_slash():
    assert remote("ag-ui", 'tools = ["calculator"]\nvision = true').provider.base_url == "http://localhost/agent/"
    with pytest.raises(SetupError, match="needs base_url"):
        remote("a2a", address="")


@pytest.mark.parametrize(
    ("kind", "keys", "said"),
    [
        ("a2a", 'tools = ["calculator"]', "Remove tools from agents.own"),
        ("ag-ui", 'instructions = "x"\nmodel = "m"', "Remove instructions, model from agents.own"),
        ("ag-ui", 'fallback = ["own"]', "fallback has `own`, but the other agents are: none"),
        ("ag-ui", 'fallback = ["gone"]', "fallback has `gone`"),
        ("ag-ui", "fallback_after = 0", "fallback_after"),
    ],
)
def test_a_key_that_cannot_work_is_refused(kind, keys, said):
    with pytest.raises(SetupError, match=re.escape(said)):
        remote(kind, keys)


def test_the_remote_agents_in_the_docs_load():
    page = (Path(__file__).parents[2] / "docs/remote-agents.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```toml\n(.*?)```", page, re.S)
    assert [agents_in(block)["librarian"].provider.kind for block in blocks] == ["ag-ui", "a2a"]
