"""Reads the token counts of OpenAI's two APIs, in which the cached tokens are a part of the input."""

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
    return UsageReport(Usage(all_input - cache_read - cache_write, cache_read, cache_write, output))
