"""Renders the statistics of tool use, help channels and drafts, and the report of costs, as embeds."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from bot.core.services.audit import Costs
from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import counted, marked_up
from bot.discord_ui.render.posts import Post, inert
from bot.discord_ui.render.records import COLOUR
from bot.domain.audit import OpenPost, QuestionCounts, Tally
from bot.domain.channels import Outcomes
from bot.domain.drafts import DraftCounts, DraftState
from bot.domain.ids import time_of
from bot.domain.money import ASSUMED_A_CALL, ASSUMED_A_MINUTE, ASSUMED_A_PICTURE, ASSUMED_PRICE, Spent, in_dollars
from bot.domain.phrases import Moment, Phrase, plural
from bot.domain.text import Json

K = TypeVar("K")

_TOP = 8
_TOP_CHANNELS = 12

ASSUMED_PRICES = Phrase(
    "Where a price is unknown, a limit counts {input} a million tokens read, {output} a million written, "
    "{minute} a minute of a recording, and {call} a call of a provider's own tool, or {picture} if it draws.",
    {
        "input": f"${ASSUMED_PRICE.input:g}",
        "output": f"${ASSUMED_PRICE.output:g}",
        "minute": in_dollars(ASSUMED_A_MINUTE),
        "call": in_dollars(ASSUMED_A_CALL),
        "picture": in_dollars(ASSUMED_A_PICTURE),
    },
)


def stats_post(tallies: Sequence[Tally], outcomes: Sequence[Outcomes], drafts: DraftCounts, period: str) -> Post:
    embeds = [_help_embed(outcomes, period)] if outcomes else []
    if drafts:
        embeds.append(_drafts_embed(drafts, period))
    return Post(embeds=(*embeds, _tools_embed(tallies, period)) if tallies else tuple(embeds))


def questions_embed(asked: QuestionCounts, open_posts: Sequence[OpenPost], days: int) -> Json:
    title = plain(plural("Questions in the last {count} day", "Questions in the last {count} days", days))
    fields = [open_posts_field(open_posts)] if open_posts else []
    return {"title": title, "description": questions_in_words(asked), "color": COLOUR, "fields": fields}


def questions_in_words(asked: QuestionCounts) -> str:
    questions = plural("{count} question", "{count} questions", asked.questions)
    askers = plural("{count} member", "{count} members", asked.askers)
    lines = [
        Phrase("{questions} from {askers}", {"questions": questions, "askers": askers}),
        Phrase("Failed answers: {count}", {"count": asked.failed}),
    ]
    return "\n".join(map(marked_up, lines))


def open_posts_field(posts: Sequence[OpenPost]) -> Json:
    """Lists posts by their bare links, which Discord shows as their titles to whoever may see them."""

    def line(post: OpenPost) -> str:
        when = {"when": Moment(int(time_of(post.id)), relative=True)}
        state = (
            Phrase("asked {when}, waits for a person", when) if post.awaits_a_person else Phrase("asked {when}", when)
        )
        return f"- {post.link} {marked_up(state)}"

    return {"name": plain(Phrase("Oldest open posts")), "value": "\n".join(map(line, posts))}


def _help_embed(outcomes: Sequence[Outcomes], period: str) -> Json:
    busiest = sorted(outcomes, key=lambda own: own.questions, reverse=True)
    blocks = list(map(_outcomes_in_words, busiest[:_TOP_CHANNELS]))
    if len(busiest) > _TOP_CHANNELS:
        blocks.append(f"and {counted(len(busiest) - _TOP_CHANNELS, 'quieter channel')}")
    return {"title": f"Help channels {period}", "description": "\n\n".join(blocks), "color": COLOUR}


def _outcomes_in_words(own: Outcomes) -> str:
    since = f" ({own.solved_after_handover:,} solved since)" if own.handed_over else ""
    lines = [
        f"<#{own.channel_id}>: **{counted(own.questions, 'question')}**",
        f"Solved by the agent alone: {own.solved_by_agent:,}",
        f"Solved without the agent: {own.solved_otherwise:,}" if own.solved_otherwise else "",
        f"Handed over: {own.handed_over:,}{since}",
        f"Still open: {own.still_open:,}",
        f"A person's first reply: {'none yet' if own.median_wait is None else _median(own.median_wait)}",
    ]
    return "\n".join(filter(None, lines))


def _drafts_embed(drafts: DraftCounts, period: str) -> Json:
    busiest = sorted(drafts, key=lambda channel_id: sum(drafts[channel_id].values()), reverse=True)
    blocks = [f"<#{channel_id}>\n{_drafts_in_words(drafts[channel_id])}" for channel_id in busiest[:_TOP]]
    if len(busiest) > _TOP:
        blocks.append(f"and {counted(len(busiest) - _TOP, 'quieter channel')}")
    return {"title": f"Drafts {period}", "description": "\n\n".join(blocks), "color": COLOUR}


def _drafts_in_words(counts: Mapping[DraftState, int]) -> str:
    lines = {
        "Sent unchanged: {count}": counts.get(DraftState.SENT, 0),
        "Edited: {count}": counts.get(DraftState.EDITED, 0),
        "Discarded: {count}": counts.get(DraftState.DISCARDED, 0),
        "Lapsed: {count}": sum(count for state, count in counts.items() if state.has_lapsed),
        "Waiting: {count}": counts.get(DraftState.WAITING, 0),
    }
    return "\n".join(marked_up(Phrase(text, {"count": count})) for text, count in lines.items())


def _median(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"after {counted(round(seconds / length), unit)} at the median"
    return f"after {counted(round(seconds), 'second')} at the median"


def _tools_embed(tallies: Sequence[Tally], period: str) -> Json:
    def ranking(name: str, label: Callable[[Tally], str]) -> Json:
        calls = Counter[str]()
        failed = Counter[str]()
        for tally in tallies:
            calls[label(tally)] += tally.calls
            failed[label(tally)] += tally.failed
        return _field(name, [f"{key}: {_figures(count, failed[key])}" for key, count in calls.most_common()], top=10)

    total = _figures(sum(tally.calls for tally in tallies), sum(tally.failed for tally in tallies))
    fields = [
        ranking("By tool", lambda tally: inert(tally.tool, 60)),
        ranking("By agent", lambda tally: inert(tally.agent, 60)),
        ranking("By member", lambda tally: f"<@{tally.member_id}>"),
    ]
    return {"title": f"Tool use {period}", "description": total, "color": COLOUR, "fields": fields}


def costs_post(costs: Costs, days: int, limit: str) -> Post:
    def ranking(name: str, sums: Mapping[K, Spent], label: Callable[[K], str]) -> Json:
        dearest = sorted(sums.items(), key=lambda item: (item[1].cost + item[1].assumed, item[1].tokens), reverse=True)
        return _field(name, [f"{label(key)}: {spent_in_words(spent)}" for key, spent in dearest], top=_TOP)

    def named(name: str) -> str:
        return inert(name, 45) or "not recorded"

    by_member = "By member" if costs.member_days == days else f"By member, in the last {costs.member_days} days"
    fields = [
        ranking("By agent", costs.by_agent, named),
        ranking("By model", costs.by_model, named),
        ranking("By channel", costs.by_channel, lambda channel: f"<#{channel}>" if channel else "elsewhere"),
        ranking(by_member, costs.by_member, lambda member: f"<@{member}>"),
    ]
    lines = [f"**{spent_in_words(costs.total)}**", limit]
    if costs.total.assumed or costs.total.priced < costs.total.tokens:
        lines.append("Where a price is unknown, the bot's owner can give one with `price`.")
    title = f"Costs in the last {counted(days, 'day')}"
    return Post(embeds=({"title": title, "description": "\n".join(lines), "color": COLOUR, "fields": fields},))


def spent_in_words(spent: Spent) -> str:
    tokens = counted(spent.tokens, "token")
    if spent.priced >= spent.tokens:
        return f"{in_dollars(spent.cost)} for {tokens}"
    if not spent.priced:
        return f"price unknown for {tokens}"
    return f"{in_dollars(spent.cost)} for {tokens}, {spent.tokens - spent.priced:,} of unknown price"


def _field(name: str, lines: list[str], *, top: int) -> Json:
    rest = [f"and {len(lines) - top} more"] if len(lines) > top else []
    return {"name": name, "value": "\n".join([*lines[:top], *rest]) or "nothing"}


def _figures(calls: int, failed: int) -> str:
    return f"{counted(calls, 'call')}, {failed / calls:.0%} failed"
