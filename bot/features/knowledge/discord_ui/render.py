"""This module renders sources, passages and unanswered questions as posts for moderators."""

from collections import Counter
from collections.abc import Sequence

import discord

from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, code_block, inert
from bot.discord_ui.render.sources import link_target, link_to
from bot.domain.ids import time_of
from bot.domain.knowledge import OWNER, KnowledgeSource, ListedPage, Passage, SourceKind
from bot.domain.phrases import ChannelMention, Moment, Name, Phrase, Value, plural
from bot.domain.records import Gap
from bot.features.knowledge.service import SourceStatus
from bot.parsing.worker.losses import is_thin

_PROBLEMS_SHOWN = 3
_ALIKE_SHOWN = 3
_NAMES = {
    SourceKind.FORUM: Phrase("the solved posts of {channel}"),
    SourceKind.CORRECTIONS: Phrase("the corrections in {channel}"),
    SourceKind.PINS: Phrase("the pins of {channel}"),
}
_REASONS = {"no citation": Phrase("no citation"), "handed over": Phrase("handed over")}  # not for Discord: the keys


def named(source: KnowledgeSource) -> Phrase:
    otherwise = Phrase("{name} from {channel}") if source.channel_id else Phrase("{name}")
    values: dict[str, Value] = {"name": Name(source.name), "channel": ChannelMention(source.channel_id)}
    return _NAMES.get(source.kind, otherwise).with_values(**values)


def label_of(source: KnowledgeSource, guild: discord.Guild) -> str:
    """Return a source's name for a list of choices, where a channel's mention would not show."""
    if source.kind is SourceKind.CORRECTIONS and (channel := guild.get_channel(source.channel_id)):
        return plain(named(source).with_values(channel=f"#{channel.name}"))
    return source.name


def status_lines(status: SourceStatus) -> list[str]:
    source = status.source
    read = Phrase("read {when}", {"when": Moment(int(time_of(source.synced_at)), relative=True)})
    facts = (
        plural("{count} page", "{count} pages", source.pages),
        plural("{count} passage", "{count} passages", source.passages),
        read if source.synced_at else Phrase("still being read"),
    )
    heading = Phrase("{source}: {facts} (the bot owner's)") if source.guild_id == OWNER else Phrase("{source}: {facts}")
    lines = [marked_up(heading.with_values(source=named(source), facts=facts))]
    if thin := sum(map(is_thin, status.problems.values())):
        told = plural(
            "Much of the text of {count} page was not kept.", "Much of the text of {count} pages was not kept.", thin
        )
        lines.append(_warning(told))
    if source.guild_id == OWNER:  # whose paths and addresses are not a server's business
        if count := len(status.problems):
            told = plural("{count} page could not be read in full.", "{count} pages could not be read in full.", count)
            lines.append(_warning(told))
        if source.problem:
            lines.append(_warning(Phrase("Its last sync failed, so it keeps its old pages.")))
        return lines
    if source.agent:
        lines.append("-# " + marked_up(Phrase("Only the agent {name} uses it.", {"name": Name(source.agent)})))
    if patterns := tuple(source.excludes.splitlines()):
        lines.append("-# " + marked_up(Phrase("It leaves out: {patterns}", {"patterns": patterns})))
    if source.problem:
        failed = Phrase("Its last sync failed, so it keeps its old pages: {why}.", {"why": source.problem})
        lines.append(_warning(failed))
    for key, why in list(status.problems.items())[:_PROBLEMS_SHOWN]:
        lines.append(f"⚠️ {key if source.channel_id and '://' in key else inert(key, 150)}: {marked_up(why)}.")
    if (more := len(status.problems) - _PROBLEMS_SHOWN) > 0:
        told = plural("And {count} more was not read in full.", "And {count} more were not read in full.", more)
        lines.append(_warning(told))
    return lines


def _warning(told: Phrase) -> str:
    return f"⚠️ {marked_up(told)}"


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
    return Post(
        embeds=({"title": marked_up(Phrase("What {agent} would find here", {"agent": agent})), "fields": fields},)
    )


def gap_lines(groups: Sequence[Sequence[Gap]]) -> list[str]:
    lines = []
    for first, *others in groups:
        reasons = Counter(_in_words(reason) for gap in (first, *others) for reason in sorted(gap.reasons))
        why = ", ".join(f"{count} × {reason}" if others else reason for reason, count in reasons.items())
        lines.append(f"- {_asked(first)} · {why}")
        lines += [f"  - {_asked(gap)}" for gap in others[:_ALIKE_SHOWN]]
    return lines


def _in_words(reason: str) -> str:
    return marked_up(_REASONS[reason]) if reason in _REASONS else reason


def _asked(gap: Gap) -> str:
    return f"{inert(gap.question, 150)} [↗]({gap.link})"
