"""Resolves the config file's tables for knowledge, embeddings and transcription."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from bot.config.schema import ConfigFile, EmbeddingsTable, KnowledgeTable
from bot.domain.agents import Provider
from bot.domain.errors import SetupError
from bot.domain.knowledge import Embeddings, KnowledgeSource, SourceKind
from bot.store.knowledge.languages import stemming_language

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"


def collections_in(file: ConfigFile, folder: Path) -> tuple[KnowledgeSource, ...]:
    """Return the file's knowledge collections. Relative paths start from `folder`, where the config file is."""
    for agent, table in file.agents.items():
        for name in set(table.knowledge) - file.knowledge.keys():
            raise SetupError(f"agents.{agent}.knowledge names `{name}`, but there is no [knowledge.{name}] table.")
    return tuple(_collection(name, table, folder) for name, table in file.knowledge.items())


def _collection(name: str, table: KnowledgeTable, folder: Path) -> KnowledgeSource:
    return KnowledgeSource(
        SourceKind.SITE if table.url else SourceKind.FOLDER,
        name,
        str(table.url or (folder / Path(table.path).expanduser()).absolute()),
        table.link,
        language=stemming_language(table.language),
        includes="\n".join(table.include),
        excludes="\n".join(table.exclude),
    )


def can_embed() -> bool:
    """Tell whether the `embeddings` extra is installed, which runs a model on this machine."""
    return all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))


def embeddings_in(
    table: EmbeddingsTable | None, variable: str, providers: Mapping[str, Provider], folder: Path
) -> Embeddings | None:
    """Return the model for search by meaning: the table's, or else that of EMBEDDINGS, or else the default."""
    if table is None:
        if variable.lower() in ("none", "off", "false", "no", "0"):
            return None
        if variable.lower() in ("", "default", "on", "true", "yes", "1"):
            return Embeddings(DEFAULT_EMBEDDINGS, is_default=True) if can_embed() else None
        table = EmbeddingsTable(model=variable)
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


def unused_setting_warnings(file: ConfigFile, env: Mapping[str, str], *, has_env_agents: bool) -> tuple[str, ...]:
    """Return warnings about settings that the owner has made but that have no effect."""
    listed = {name for table in file.agents.values() for name in table.knowledge}
    warnings = [
        f"No agent uses [knowledge.{name}]. List it in an agent's `knowledge`."
        for name in file.knowledge.keys() - listed
    ]
    if not has_env_agents:
        tables = {
            "KNOWLEDGE": "[knowledge.NAME]",
            "TRANSCRIPTION_MODEL": "[transcription]",
            "CONTEXT_TOKENS": "`context_tokens`",
            "INSTRUCTIONS": "`instructions`",
        }
        for variable in tables.keys() & env.keys():
            warnings.append(f"{variable} is not used, since the config file has agents. Use {tables[variable]} there.")
    return tuple(sorted(warnings))
