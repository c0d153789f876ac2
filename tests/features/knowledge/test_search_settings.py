"""These tests show which model searches by meaning, and what an owner is told when it cannot be had."""

import pytest

from bot.config import services
from bot.config.load import build_config
from bot.config.settings import Settings
from bot.domain.errors import SetupError
from harness.knowledge import handbook


def config(env, **tables):
    return build_config(Settings.of(env), tables, env)


def test_the_table_comes_before_the_variable_and_that_before_the_default():
    assert config({}).embeddings.model == "Xenova/all-MiniLM-L6-v2"
    assert config({"EMBEDDINGS": "None"}).embeddings is None
    assert config({"EMBEDDINGS": "own/model"}).embeddings.model == "own/model"
    assert config({"EMBEDDINGS": "none"}, embeddings={"model": "own/table"}).embeddings.model == "own/table"


def test_without_the_extra_the_words_alone_decide(monkeypatch):
    monkeypatch.setattr(services, "find_spec", lambda name: None)
    assert config({}).embeddings is None


def test_a_collections_language_is_a_code_or_a_locale():
    def language(typed):
        return config({}, knowledge={"docs": {"path": "docs", "language": typed}}).knowledge[0].language

    assert list(map(language, ["DE", "pt-BR", "en_GB", "ja"])) == ["de", "pt", "", ""]
    with pytest.raises(SetupError, match="knowledge.docs.language: give one of .* de, "):
        language("German")


async def test_a_default_model_that_cannot_be_downloaded_fails_no_sync(stage):
    handbook(stage.folder)
    stage.env |= {"KNOWLEDGE": "handbook", "EMBEDDINGS": "", "HF_HUB_OFFLINE": "1"}
    status, output = await stage.cli("knowledge", "sync")
    assert status == 0 and "by its words alone" in output
    assert "kiln.md" in (await stage.cli("knowledge", "search", "stoneware"))[1]
    assert "warn  The knowledge is searched by its words alone" in (await stage.cli("doctor"))[1]
