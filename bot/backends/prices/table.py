"""Runs as a child process, reads a model from standard input, and prints the price as JSON or `null`."""

import json
import sys
from contextlib import suppress

from genai_prices import Usage, calc_price

_SAMPLE = 1000  # tokens, which is below every tier for long requests


def rates_of(model: str, url: str | None) -> dict[str, float]:
    """Return a model's rates per million tokens.

    Each rate is a difference of two costs, to omit any fee per request.
    """

    def cost(**tokens: int) -> float:
        return float(calc_price(Usage(**tokens), model, provider_api_url=url).total_price) * 1_000_000 / _SAMPLE

    base = cost(input_tokens=_SAMPLE)
    return {
        "input": cost(input_tokens=2 * _SAMPLE) - base,
        "output": cost(input_tokens=_SAMPLE, output_tokens=_SAMPLE) - base,
        "cache_read": cost(input_tokens=2 * _SAMPLE, cache_read_tokens=_SAMPLE) - base,
        "cache_write": cost(input_tokens=2 * _SAMPLE, cache_write_tokens=_SAMPLE) - base,
    }


def look_up(url: str, model: str, name: str) -> dict[str, float] | None:
    for wanted, address in ((model, url), (name, None)):
        with suppress(LookupError):
            # The table has no price for some models that it lists, which is not to say that they are free.
            is_free = address is not None and wanted.endswith(":free")
            if wanted and (any((rates := rates_of(wanted, address)).values()) or is_free):
                return {kind: round(rate, 6) for kind, rate in rates.items()}
    return None


if __name__ == "__main__":
    print(json.dumps(look_up(**json.load(sys.stdin))))
