"""Renders the statistics of tool use, help channels and drafts, and the report of costs, as embeds."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from bot.core.services.audit import Costs
from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import in_lines, marked_up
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
_TOP_CHANNELS = 10  # so that all of the embeds fit one message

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


def stats_post(tallies: Sequence[Tally], outcomes: Sequence[Outcomes], drafts: DraftCounts, days: int) -> Post:
    embeds = [_help_embed(outcomes, days)] if outcomes else []
    if drafts:
        embeds.append(_drafts_embed(drafts, days))
    return Post(embeds=(*embeds, _tools_embed(tallies, days)) if tallies else tuple(embeds))


def questions_embed(asked: QuestionCounts, open_posts: Sequence[OpenPost], days: int) -> Json:
    title = plain(plural("Questions in the last day", "Questions in the last {count} days", days))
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


def _help_embed(outcomes: Sequence[Outcomes], days: int) -> Json:
    busiest = sorted(outcomes, key=lambda own: own.questions, reverse=True)
    blocks = list(map(_outcomes_in_words, busiest[:_TOP_CHANNELS]))
    if len(busiest) > _TOP_CHANNELS:
        blocks.append(_quieter(len(busiest) - _TOP_CHANNELS))
    title = plain(plural("Help channels in the last day", "Help channels in the last {count} days", days))
    return {"title": title, "description": "\n\n".join(blocks), "color": COLOUR}


def _outcomes_in_words(own: Outcomes) -> str:
    handed_over = Phrase("Handed over: {count} ({solved} solved since)", {"solved": own.solved_after_handover})
    lines = [Phrase("Solved by the agent alone: {count}", {"count": own.solved_by_agent})]
    if own.solved_otherwise:
        lines.append(Phrase("Solved without the agent: {count}", {"count": own.solved_otherwise}))
    lines += [
        (handed_over if own.handed_over else Phrase("Handed over: {count}")).with_values(count=own.handed_over),
        Phrase("Still open: {count}", {"count": own.still_open}),
        Phrase("A person's first reply: {wait}", {"wait": _median(own.median_wait)}),
    ]
    questions = marked_up(plural("{count} question", "{count} questions", own.questions))
    return f"<#{own.channel_id}>: **{questions}**\n{in_lines(*lines)}"


def _drafts_embed(drafts: DraftCounts, days: int) -> Json:
    busiest = sorted(drafts, key=lambda channel_id: sum(drafts[channel_id].values()), reverse=True)
    blocks = [f"<#{channel_id}>\n{_drafts_in_words(drafts[channel_id])}" for channel_id in busiest[:_TOP]]
    if len(busiest) > _TOP:
        blocks.append(_quieter(len(busiest) - _TOP))
    title = plain(plural("Drafts in the last day", "Drafts in the last {count} days", days))
    return {"title": title, "description": "\n\n".join(blocks), "color": COLOUR}


def _drafts_in_words(counts: Mapping[DraftState, int]) -> str:
    return in_lines(
        Phrase("Sent unchanged: {count}", {"count": counts.get(DraftState.SENT, 0)}),
        Phrase("Edited: {count}", {"count": counts.get(DraftState.EDITED, 0)}),
        Phrase("Discarded: {count}", {"count": counts.get(DraftState.DISCARDED, 0)}),
        Phrase("Lapsed: {count}", {"count": sum(count for state, count in counts.items() if state.has_lapsed)}),
        Phrase("Waiting: {count}", {"count": counts.get(DraftState.WAITING, 0)}),
    )


def _median(seconds: float | None) -> Phrase:
    if seconds is None:
        return Phrase("none yet")
    if seconds >= 2 * 86_400:
        return Phrase("after {days} days at the median", {"days": round(seconds / 86_400)})
    if seconds >= 2 * 3600:
        return Phrase("after {hours} hours at the median", {"hours": round(seconds / 3600)})
    if seconds >= 2 * 60:
        return Phrase("after {minutes} minutes at the median", {"minutes": round(seconds / 60)})
    return plural("after {count} second at the median", "after {count} seconds at the median", round(seconds))


def _tools_embed(tallies: Sequence[Tally], days: int) -> Json:
    def ranking(name: Phrase, label: Callable[[Tally], str]) -> Json:
        calls = Counter[str]()
        failed = Counter[str]()
        for tally in tallies:
            calls[label(tally)] += tally.calls
            failed[label(tally)] += tally.failed
        return _field(name, [f"{key}: {_figures(count, failed[key])}" for key, count in calls.most_common()], top=10)

    total = _figures(sum(tally.calls for tally in tallies), sum(tally.failed for tally in tallies))
    fields = [
        ranking(Phrase("By tool"), lambda tally: inert(tally.tool, 60)),
        ranking(Phrase("By agent"), lambda tally: inert(tally.agent, 60)),
        ranking(Phrase("By member"), lambda tally: f"<@{tally.member_id}>"),
    ]
    title = plain(plural("Tool use in the last day", "Tool use in the last {count} days", days))
    return {"title": title, "description": total, "color": COLOUR, "fields": fields}


def costs_post(costs: Costs, days: int, limit: str) -> Post:
    def ranking(name: Phrase, sums: Mapping[K, Spent], label: Callable[[K], str]) -> Json:
        dearest = sorted(sums.items(), key=lambda item: (item[1].cost + item[1].assumed, item[1].tokens), reverse=True)
        return _field(name, [f"{label(key)}: {spent_in_words(spent)}" for key, spent in dearest], top=_TOP)

    def named(name: str) -> str:
        return inert(name, 45) or plain(Phrase("not recorded"))

    def channel(channel_id: int) -> str:
        return f"<#{channel_id}>" if channel_id else plain(Phrase("elsewhere"))

    by_member = Phrase("By member")
    if costs.member_days != days:
        by_member = Phrase("By member, in the last {days} days", {"days": costs.member_days})
    fields = [
        ranking(Phrase("By agent"), costs.by_agent, named),
        ranking(Phrase("By model"), costs.by_model, named),
        ranking(Phrase("By channel"), costs.by_channel, channel),
        ranking(by_member, costs.by_member, lambda member: f"<@{member}>"),
    ]
    lines = [f"**{spent_in_words(costs.total)}**", limit]
    if costs.total.assumed or costs.total.priced < costs.total.tokens:
        lines.append(marked_up(Phrase("Where a price is unknown, the bot's owner can give one with `price`.")))
    title = plain(plural("Costs in the last day", "Costs in the last {count} days", days))
    return Post(embeds=({"title": title, "description": "\n".join(lines), "color": COLOUR, "fields": fields},))


def spent_in_words(spent: Spent) -> str:
    if spent.priced >= spent.tokens:
        told = Phrase("{cost} for {tokens}")
    elif spent.priced:
        told = Phrase("{cost} for {tokens}, {unpriced} of unknown price", {"unpriced": spent.tokens - spent.priced})
    else:
        told = Phrase("price unknown for {tokens}")
    tokens = plural("{count} token", "{count} tokens", spent.tokens)
    return plain(told.with_values(cost=in_dollars(spent.cost), tokens=tokens))


def _field(name: Phrase, lines: list[str], *, top: int) -> Json:
    rest = [plain(Phrase("and {count} more", {"count": len(lines) - top}))] if len(lines) > top else []
    return {"name": plain(name), "value": "\n".join([*lines[:top], *rest]) or plain(Phrase("nothing"))}


def _figures(calls: int, failed: int) -> str:
    share = {"share": f"{failed / calls:.0%}"}
    return plain(plural("{count} call, {share} failed", "{count} calls, {share} failed", calls, share))


def _quieter(count: int) -> str:
    return plain(plural("and {count} quieter channel", "and {count} quieter channels", count))
