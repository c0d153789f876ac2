"""Statistics and costs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from bot.core.services.audit import Costs
from bot.discord_ui.render.phrases import counted
from bot.discord_ui.render.posts import Post, inert
from bot.discord_ui.render.records import COLOUR
from bot.domain.audit import Tally
from bot.domain.money import Spent, in_dollars
from bot.domain.text import Json

K = TypeVar("K")

_TOP = 8


def stats_post(tallies: Sequence[Tally], period: str) -> Post:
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
    return Post(embeds=({"title": f"Tool use {period}", "description": total, "color": COLOUR, "fields": fields},))


def costs_post(costs: Costs, days: int, limit: str) -> Post:
    def ranking(name: str, sums: Mapping[K, Spent], label: Callable[[K], str]) -> Json:
        dearest = sorted(sums.items(), key=lambda item: (item[1].cost, item[1].tokens), reverse=True)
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
    if costs.total.priced < costs.total.tokens:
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
