"""Picks the way in which a source is read. A reader is imported on first use, since many bots need neither."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass

from bot.domain.knowledge import OWNER, Chunk, Finding, KnowledgeSource, Known, SourceKind
from bot.features.knowledge.sources.uploads import split_again
from bot.parsing.parser import Parser
from bot.web import AddressGuard, is_public


@dataclass(frozen=True)
class SourceReader:
    """Reads a folder or a site. A server's site has to pass `may_reach`, while the owner's may be anywhere."""

    parser: Parser
    may_reach: Callable[[str], bool] = is_public

    def read(self, source: KnowledgeSource, known: Known, visited: Mapping[str, str]) -> AsyncGenerator[Finding, None]:
        if source.kind is SourceKind.FOLDER:
            from bot.features.knowledge.sources.folders import read_folder

            return read_folder(self.parser, source, known)
        from bot.features.knowledge.sources.sites import read_site

        guard = AddressGuard((lambda address: True) if source.guild_id == OWNER else self.may_reach)
        return read_site(self.parser, guard, source.location, known, visited, source.is_excluded)

    async def split_again(self, chunks: Sequence[Chunk]) -> tuple[Chunk, ...]:
        return await split_again(self.parser, chunks)
