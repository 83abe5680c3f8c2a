"""The tokens and cost of one exchange. An unknown cost is never counted as zero."""

import asyncio
import re
from functools import cache
from typing import Any

from perdure.core.usage import Usage
from perdure.providers.endpoints import Endpoint
from perdure.providers.request import Json

# Nobody hosts these but their makers, so behind a gateway they have their list price. Open models have none.
_HOSTED_ONLY = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-")


async def load_prices(endpoint: Endpoint) -> None:
    """Reading the price list takes most of a second, so do it off the event loop, and only if it can help."""
    if not _price_list.cache_info().currsize and _may_be_listed(endpoint):
        await asyncio.to_thread(_price_list)


def usage_of(endpoint: Endpoint, reported: Json | None, model: str | None) -> Usage:
    """`reported` and `model` are as the server gave them, if it did."""
    settings = endpoint.settings
    reported = reported or {}
    inputs, outputs = _count(reported, "prompt_tokens"), _count(reported, "completion_tokens")
    # Gemini bills its thinking as output, but counts it only in the total.
    outputs = max(outputs, _count(reported, "total_tokens") - inputs) if inputs else outputs
    cost: float | None = None
    if settings.input_price == settings.output_price == 0:
        cost = 0.0
    elif inputs and settings.input_price is not None and settings.output_price is not None:
        cost = (inputs * settings.input_price + outputs * settings.output_price) / 1e6
    elif inputs and _may_be_listed(endpoint):
        cached = _count(reported.get("prompt_tokens_details"), "cached_tokens")
        cached = min(inputs, cached or _count(reported, "prompt_cache_hit_tokens"))
        cost = _listed_cost(endpoint, model, inputs, cached, outputs)
    return Usage(inputs, outputs, round(cost or 0.0, 12), calls=1, unpriced=int(cost is None))


def _may_be_listed(endpoint: Endpoint) -> bool:
    unset = endpoint.settings.input_price is None and endpoint.settings.output_price is None
    return unset and (endpoint.parts.scheme == "https" or bool(_HOSTED_ONLY.match(endpoint.model)))


def _listed_cost(endpoint: Endpoint, model: str | None, inputs: int, cached: int, outputs: int) -> float | None:
    prices = _price_list()
    tokens = prices.Usage(input_tokens=inputs, cache_read_tokens=cached, output_tokens=outputs)
    # The reply names the real model where the request named an alias or an Azure deployment.
    for name in filter(None, (model, endpoint.model)):
        for url in (endpoint.address, None) if _HOSTED_ONLY.match(name) else (endpoint.address,):
            try:
                return float(prices.calc_price(tokens, name, provider_api_url=url).total_price)
            except LookupError, ValueError:
                continue
    return None


@cache
def _price_list() -> Any:
    import genai_prices

    genai_prices.data_snapshot.get_snapshot()
    return genai_prices


def _count(fields: Any, name: str) -> int:
    count = fields.get(name) if isinstance(fields, dict) else None
    return int(count) if isinstance(count, int | float) and 0 < count < 2**40 else 0
