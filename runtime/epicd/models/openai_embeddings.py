"""Vectors from an OpenAI-compatible `/embeddings` endpoint."""

from collections.abc import Sequence

import numpy as np

from epicd.config.documents.knowledge import Embeddings
from epicd.domain.chat import BeforeSend, TokenCounts
from epicd.domain.errors import ProviderError
from epicd.domain.models import Vectors
from epicd.models.sdk import HttpClient, open_sdk_client

MAX_WIDTH = 8192


async def embed(
    http_client: HttpClient, provider: Embeddings, texts: Sequence[str], before_send: BeforeSend
) -> tuple[Vectors, TokenCounts | None]:
    """Returns one unit vector for each text."""
    async with open_sdk_client("openai", provider, http_client, before_send) as client:
        shortened = {"dimensions": provider.dimensions} if provider.dimensions else {}
        # Use the raw reply: the SDK's models are slow to validate thousands of numbers.
        raw = await client.embeddings.with_raw_response.create(
            model=provider.model,
            input=list(texts),
            encoding_format="float",
            extra_body=provider.extra_body,
            **shortened,
        )
        reply = raw.http_response.json()
        items = sorted(reply["data"], key=lambda item: item.get("index", 0))
        vectors = np.array([item["embedding"] for item in items], np.float64)
        count, width = vectors.shape
        if count != len(texts) or not 0 < width <= MAX_WIDTH or not np.isfinite(vectors).all():
            raise ProviderError(f"it did not give one vector of up to {MAX_WIDTH} numbers for each text", billed=True)
        used = (reply.get("usage") or {}).get("prompt_tokens")
        units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
        return units.astype(np.float32), TokenCounts(used) if type(used) is int and 0 <= used < 1 << 31 else None
