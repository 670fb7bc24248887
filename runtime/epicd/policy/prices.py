"""Token prices. A model that is not listed has no price, which is not the same as a price of zero."""

import re
from collections.abc import Mapping

from epicd.config.documents.providers import Price, Provider
from epicd.domain.chat import TokenCounts

AS_OF = "2026-08-21"
BATCH_SHARE = 0.5

# List prices in US dollars for a million tokens: input, output, cache read, cache write.
_LISTED: dict[str, dict[str, tuple[float, ...]]] = {
    "openai": {
        "gpt-4o": (2.5, 10, 1.25),
        "gpt-4o-mini": (0.15, 0.6, 0.075),
        "gpt-4.1": (2, 8, 0.5),
        "gpt-4.1-mini": (0.4, 1.6, 0.1),
        "gpt-4.1-nano": (0.1, 0.4, 0.025),
        "gpt-5": (1.25, 10, 0.125),
        "gpt-5-mini": (0.25, 2, 0.025),
        "gpt-5-nano": (0.05, 0.4, 0.005),
        "gpt-5.1": (1.25, 10, 0.125),
        "gpt-5.2": (1.75, 14, 0.175),
        "gpt-5.4": (2.5, 15, 0.25),
        "gpt-5.4-mini": (0.75, 4.5, 0.075),
        "gpt-5.4-nano": (0.2, 1.25, 0.02),
        "gpt-5.5": (5, 30, 0.5),
        "gpt-5.6-sol": (5, 30, 0.5, 6.25),
        "gpt-5.6-terra": (2, 12, 0.2, 2.5),
        "o3": (2, 8, 0.5),
        "o3-mini": (1.1, 4.4, 0.55),
        "o4-mini": (1.1, 4.4, 0.275),
    },
    "anthropic": {
        "claude-haiku-4-5": (1, 5, 0.1, 1.25),
        "claude-sonnet-4-6": (3, 15, 0.3, 3.75),
        "claude-sonnet-5": (3, 15, 0.3, 3.75),
        "claude-opus-4-5": (5, 25, 0.5, 6.25),
        "claude-opus-4-6": (5, 25, 0.5, 6.25),
        "claude-opus-4-7": (5, 25, 0.5, 6.25),
        "claude-opus-4-8": (5, 25, 0.5, 6.25),
        "claude-opus-5": (5, 25, 0.5, 6.25),
        "claude-fable-5": (10, 50, 1, 12.5),
    },
}
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")


def price_of(provider: Provider, overrides: Mapping[str, Price]) -> Price | None:
    if provider.model in overrides:
        return overrides[provider.model]
    if provider.on_this_host:
        return Price(input=0, output=0)
    listed = _LISTED.get(provider.provider, {}).get(_SNAPSHOT.sub("", provider.model))
    return Price(**dict(zip(Price.model_fields, listed, strict=False))) if listed else None


def cost(price: Price | None, tokens: TokenCounts) -> float | None:
    if price is None:
        return None
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_written)
    return (
        fresh * price.input + tokens.cache_read * read + tokens.cache_written * write + tokens.output * price.output
    ) / 1e6
