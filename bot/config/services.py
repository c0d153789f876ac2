"""Resolves the config file's tables for knowledge, embeddings and transcription."""

from collections.abc import Mapping
from pathlib import Path

from bot.config.schema import ConfigFile, EmbeddingsTable, KnowledgeTable
from bot.domain.agents import Provider
from bot.domain.errors import SetupError
from bot.domain.knowledge import Embeddings, KnowledgeSource, SourceKind


def collections_in(file: ConfigFile, folder: Path) -> tuple[KnowledgeSource, ...]:
    """Return the file's knowledge collections. Relative paths start from `folder`, where the config file is."""
    for agent, table in file.agents.items():
        for name in set(table.knowledge) - file.knowledge.keys():
            raise SetupError(f"agents.{agent}.knowledge names `{name}`, but there is no [knowledge.{name}] table.")
    return tuple(_collection(name, table, folder) for name, table in file.knowledge.items())


def _collection(name: str, table: KnowledgeTable, folder: Path) -> KnowledgeSource:
    if table.url:
        return KnowledgeSource(SourceKind.SITE, name, str(table.url))
    return KnowledgeSource(
        SourceKind.FOLDER, name, str((folder / Path(table.path).expanduser()).absolute()), table.link
    )


def embeddings_in(table: EmbeddingsTable, providers: Mapping[str, Provider], folder: Path) -> Embeddings:
    model = table.model.strip()
    provider = openai_compatible_provider(table.provider.strip(), providers, "embeddings") if table.provider else None
    if provider is None and (path := folder / Path(model).expanduser()).is_dir():
        model = str(path.resolve())
    return Embeddings(model, provider, table.query_prefix, table.passage_prefix)


def openai_compatible_provider(name: str, providers: Mapping[str, Provider], place: str) -> Provider:
    if name not in providers:
        raise SetupError(f"[{place}] uses `{name}`, but there is no [providers.{name}] table.")
    if providers[name].kind not in ("openai", "openai-responses"):
        raise SetupError(f"[{place}] needs an OpenAI-compatible provider, and `{name}` is of another kind.")
    return providers[name]


def unused_setting_warnings(file: ConfigFile, env: Mapping[str, str], *, has_own_agents: bool) -> tuple[str, ...]:
    """Return warnings about settings that the owner has made but that have no effect."""
    listed = {name for table in file.agents.values() for name in table.knowledge}
    warnings = [
        f"No agent uses [knowledge.{name}]. List it in an agent's `knowledge`."
        for name in file.knowledge.keys() - listed
    ]
    if has_own_agents:
        tables = {
            "KNOWLEDGE": "[knowledge.NAME]",
            "TRANSCRIPTION_MODEL": "[transcription]",
            "CONTEXT_TOKENS": "`context_tokens`",
        }
        for variable in tables.keys() & env.keys():
            warnings.append(f"{variable} is not used, since the config file has agents. Use {tables[variable]} there.")
    return tuple(sorted(warnings))
