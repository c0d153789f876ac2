"""This module renders sources, passages and unanswered questions as posts for moderators."""

from collections import Counter
from collections.abc import Sequence

from bot.discord_ui.render.phrases import counted, marked_up
from bot.discord_ui.render.posts import Post, code_block, inert
from bot.discord_ui.render.sources import link_target, link_to
from bot.domain.ids import time_of
from bot.domain.knowledge import OWNER, KnowledgeSource, ListedPage, Passage, SourceKind
from bot.domain.phrases import ChannelMention, Name, Phrase, plural
from bot.domain.records import Gap
from bot.features.knowledge.service import SourceStatus
from bot.parsing.worker.losses import is_thin

_PROBLEMS_SHOWN = 3
_ALIKE_SHOWN = 3


def named(source: KnowledgeSource) -> str:
    if source.kind is SourceKind.FORUM:
        return f"the solved posts of <#{source.channel_id}>"
    if source.kind is SourceKind.CORRECTIONS:
        return marked_up(Phrase("the corrections in {channel}", {"channel": ChannelMention(source.channel_id)}))
    if source.kind is SourceKind.PINS:
        return f"the pins of <#{source.channel_id}>"
    return f"**{inert(source.name, 220)}**" + (f" from <#{source.channel_id}>" if source.channel_id else "")


def status_lines(status: SourceStatus) -> list[str]:
    source = status.source
    state = f"read <t:{int(time_of(source.synced_at))}:R>" if source.synced_at else "still being read"
    lines = [f"{named(source)}: {counted(source.pages, 'page')}, {counted(source.passages, 'passage')}, {state}"]
    if thin := sum(map(is_thin, status.problems.values())):
        lines.append(f"⚠️ Much of the text of {counted(thin, 'page')} was not kept.")
    if source.guild_id == OWNER:  # whose paths and addresses are not a server's business
        lines[0] += " (the bot owner's)"
        if status.problems:
            lines.append(f"⚠️ {counted(len(status.problems), 'page')} could not be read in full.")
        if source.problem:
            lines.append("⚠️ Its last sync failed, so it keeps its old pages.")
        return lines
    if source.agent:
        lines.append("-# " + marked_up(Phrase("Only the agent {name} uses it.", {"name": Name(source.agent)})))
    if patterns := tuple(source.excludes.splitlines()):
        lines.append("-# " + marked_up(Phrase("It leaves out: {patterns}", {"patterns": patterns})))
    if source.problem:
        lines.append(f"⚠️ Its last sync failed, so it keeps its old pages: {inert(str(source.problem), 300)}.")
    for key, why in list(status.problems.items())[:_PROBLEMS_SHOWN]:
        lines.append(f"⚠️ {key if source.channel_id and '://' in key else inert(key, 150)}: {inert(str(why), 200)}.")
    if len(status.problems) > _PROBLEMS_SHOWN:
        lines.append(f"⚠️ And {len(status.problems) - _PROBLEMS_SHOWN:,} more were not read in full.")
    return lines


def page_lines(source: KnowledgeSource, pages: Sequence[ListedPage]) -> list[str]:
    """Return a line for each page. Of the owner's, it shows only what a citation would."""

    def line(page: ListedPage) -> str:
        title = inert(page.title or ("" if source.guild_id == OWNER else page.key), 100)
        link = f"<{target}>" if (target := link_target(page.url)) else ""
        size = marked_up(plural("{count} character", "{count} characters", page.characters))
        return "- " + " · ".join(filter(None, [title, link, size]))

    return list(map(line, pages))


def passages_post(found: Sequence[Passage], agent: str) -> Post:
    fields = [
        {
            "name": f"[{n}] {inert(hit.heading, 120)}",
            "value": f"{code_block(hit.text, 640, mark='…')}\n{link_to(hit.url) if len(hit.url) < 200 else ''}",
        }
        for n, hit in enumerate(found, 1)
    ]
    return Post(embeds=({"title": f"What {inert(agent)} would find here", "fields": fields},))


def gap_lines(groups: Sequence[Sequence[Gap]]) -> list[str]:
    lines = []
    for first, *others in groups:
        reasons = Counter(reason for gap in (first, *others) for reason in sorted(gap.reasons))
        why = ", ".join(f"{count} × {reason}" if others else reason for reason, count in reasons.items())
        lines.append(f"- {_asked(first)} · {why}")
        lines += [f"  - {_asked(gap)}" for gap in others[:_ALIKE_SHOWN]]
    return lines


def _asked(gap: Gap) -> str:
    return f"{inert(gap.question, 150)} [↗]({gap.link})"
