"""Opens a vendor SDK's client, with a deadline, translated errors and a hook that sees each request body."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import httpx2

from epicd.config.documents.providers import Provider
from epicd.domain.chat import BeforeSend
from epicd.domain.errors import ProviderError
from epicd.domain.times import format_duration
from epicd.domain.values import parse_or_text, shorten

HttpClient = Callable[[], httpx2.AsyncClient]  # creates clients that enforce the endpoint allowlist

MAX_REPLY_CHARACTERS = 1 << 20
_CLIENTS = {"openai": "AsyncOpenAI", "anthropic": "AsyncAnthropic"}
_CAUSES = {
    401: "it refused the key",
    403: "it refused the key",
    404: "it has no such model or path",
    429: "it is rate limited",
}


@asynccontextmanager
async def open_sdk_client(
    sdk: str, provider: Provider, http_client: HttpClient, before_send: BeforeSend | None
) -> AsyncIterator[Any]:
    """The SDK retries by itself and honours Retry-After. Every failure becomes a ProviderError."""
    module = await asyncio.to_thread(importlib.import_module, sdk)  # the import would block the loop for a second
    http, accepted = http_client(), []

    async def before(request: httpx2.Request) -> None:
        if before_send and request.method != "GET":
            await _check_is_not_forwarded(provider, http_client)
            await before_send(await request.aread())

    async def after(response: httpx2.Response) -> None:
        accepted.append(response.is_success)

    http.event_hooks["request"].append(before)
    http.event_hooks["response"].append(after)
    seconds = provider.timeout.total_seconds()
    # Without an explicit key, an SDK would send the key in the daemon's environment to any base_url.
    settings = {"api_key": provider.api_key or "none", "base_url": provider.url, "max_retries": provider.retries}
    try:
        async with getattr(module, _CLIENTS[sdk])(**settings, timeout=seconds, http_client=http) as client:
            async with asyncio.timeout(seconds):
                yield client
    except (TimeoutError, module.APITimeoutError):
        refused = accepted and not accepted[-1]
        verb = "kept refusing for" if refused else "did not answer within"
        raise ProviderError(f"it {verb} {format_duration(provider.timeout)}", billed=not refused) from None
    except module.APIStatusError as error:
        cause = _CAUSES.get(error.status_code, "it failed")
        reason = shorten(f"{cause} ({error.status_code}): {error.body or ''}", 300)
        raise ProviderError(reason, billed=any(accepted)) from None
    except (module.APIError, httpx2.HTTPError) as error:
        what = "its answer was cut off" if any(accepted) else "it could not be reached"
        raise ProviderError(shorten(f"{what}: {error.__cause__ or error}", 300), billed=any(accepted)) from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise ProviderError("its reply is not in the form of its API", billed=any(accepted)) from None


async def _check_is_not_forwarded(provider: Provider, http_client: HttpClient) -> None:
    """`ollama cp` gives a cloud model any name, and can do so at any time, so Ollama is asked before each request."""
    if not provider.ollama_list_url:
        return
    async with http_client() as http:
        listing = parse_or_text((await http.get(provider.ollama_list_url)).text)
    name = provider.model.strip().lower().removeprefix("registry.ollama.ai/").removeprefix("library/")
    for model in (listing.get("models") or ()) if isinstance(listing, dict) else ():
        if model.get("remote_host") and str(model.get("name")).lower() in (name, f"{name}:latest"):
            raise ProviderError(
                "nothing was sent, because Ollama forwards this model to another host; "
                "give it provider: openai-compatible, which treats it as off this host"
            )


def checked_length(text: str) -> str:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise ProviderError(f"its answer is longer than {MAX_REPLY_CHARACTERS >> 20} MiB", billed=True)
    return text
