"""This module gives tests a folder to know, and a model for vectors that needs no download."""

from dataclasses import dataclass, field
from pathlib import Path

from bot.domain.errors import ProviderError
from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.domain.phrases import verbatim
from rig.knowledge import TOPICS, topic_vector

KILN = "# Kiln guide\n\n## Firing stoneware\n\nStoneware fires at cone 6, about 1222 degrees.\n"
PARKING = "# Parking\n\nVisitors leave bicycles behind the bakery.\n"


def handbook(folder: Path) -> KnowledgeSource:
    (folder / "handbook").mkdir()
    (folder / "handbook/kiln.md").write_text(KILN)
    (folder / "handbook/parking.md").write_text(PARKING)
    return KnowledgeSource(SourceKind.FOLDER, "handbook", str(folder / "handbook"), "https://example.org/handbook")


@dataclass
class Topics:
    """An Embedder with a dimension for each group of words."""

    groups: tuple[str, ...] = TOPICS
    is_away: bool = False
    texts: list[str] = field(default_factory=list)

    async def embed(self, texts):
        if self.is_away:
            raise ProviderError(verbatim("The model is away."))
        self.texts += texts
        return [topic_vector(text, self.groups) for text in texts]
