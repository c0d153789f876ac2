"""Reads the token counts of OpenAI's two APIs, in which the cached tokens are a part of the input."""

from dataclasses import replace
from typing import TypeGuard

from bot.domain.money import DOLLAR
from bot.domain.prompts import UsageReport
from bot.domain.text import Json
from bot.domain.usage import Usage


def usage_report(counts: Json, input_name: str, output_name: str, *, at_least: int = 0) -> UsageReport:
    all_input = counts.get(input_name) or 0
    details = counts.get(f"{input_name}_details") or {}
    cached = details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or 0  # the second is DeepSeek's
    cache_read = min(cached, all_input)
    cache_write = min(details.get("cache_write_tokens") or 0, all_input - cache_read)
    output = max(counts.get(output_name) or 0, at_least - all_input)
    usage = Usage(all_input - cache_read - cache_write, cache_read, cache_write, output)
    dollars = _dollars_in(counts)
    return UsageReport(usage if dollars is None else replace(usage, cost=round(dollars * DOLLAR), priced=usage.total))


def _dollars_in(counts: Json) -> float | None:
    """Return the request's cost, which only some providers report."""
    cost = counts.get("cost", counts.get("estimated_cost"))  # OpenRouter's, and DeepInfra's
    if isinstance(cost, dict):  # Perplexity's
        cost = cost.get("total_cost")
    if _is_a_sum(ticks := counts.get("cost_in_usd_ticks")):  # xAI's
        return ticks / 1e10
    if not _is_a_sum(cost):
        return None
    if not counts.get("is_byok"):
        return cost
    upstream = (counts.get("cost_details") or {}).get("upstream_inference_cost")  # which the owner's own key pays
    return cost + upstream if _is_a_sum(upstream) else None


def _is_a_sum(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and 0 <= value < 1e15
