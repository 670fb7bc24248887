"""OpenAI's Files and Batch APIs."""

import json
from collections.abc import Sequence
from contextlib import suppress

from epicd.config.documents.providers import Provider
from epicd.domain.chat import BeforeSend, Chat, ChatReply
from epicd.domain.errors import ProviderError
from epicd.domain.values import Json, shorten, storable
from epicd.models.openai_chat import parse_completion, request_body
from epicd.models.sdk import HttpClient, open_sdk_client

_ROUTE = "/v1/chat/completions"
_RUNNING = ("validating", "in_progress", "finalizing", "cancelling")


class OpenAIBulk:
    """File names and item ids are never sent, because they may reveal whom or what the content is about."""

    def __init__(self, http_client: HttpClient) -> None:
        self._http = http_client

    async def upload(self, provider: Provider, text: str, before_send: BeforeSend) -> str:
        async with open_sdk_client("openai", provider, self._http, before_send) as client:
            return _clipped((await client.files.create(file=("file.txt", text.encode()), purpose="user_data")).id)

    async def download(self, provider: Provider, file: str) -> str:
        async with open_sdk_client("openai", provider, self._http, None) as client:
            return str((await client.files.content(file)).text)

    async def delete(self, provider: Provider, file: str, before_send: BeforeSend) -> None:
        async with open_sdk_client("openai", provider, self._http, before_send) as client:
            await client.files.delete(file)

    async def submit(self, provider: Provider, chats: Sequence[Chat], before_send: BeforeSend) -> tuple[str, str]:
        lines = "".join(
            json.dumps({"custom_id": str(place), "method": "POST", "url": _ROUTE, "body": request_body(provider, chat)})
            + "\n"
            for place, chat in enumerate(chats)
        )
        async with open_sdk_client("openai", provider, self._http, before_send) as client:
            file = await client.files.create(file=("batch.jsonl", lines.encode()), purpose="batch")
            # A second attempt after a lost reply would start, and bill, a second batch.
            once = client.with_options(max_retries=0)
            batch = await once.batches.create(input_file_id=file.id, endpoint=_ROUTE, completion_window="24h")
            return _clipped(batch.id), _clipped(batch.status)

    async def cancel(self, provider: Provider, batch: str, before_send: BeforeSend) -> str:
        async with open_sdk_client("openai", provider, self._http, before_send) as client:
            return _clipped((await client.batches.cancel(batch)).status)

    async def collect(self, provider: Provider, batch: str) -> tuple[str, dict[int, ChatReply]]:
        replies: dict[int, ChatReply] = {}
        async with open_sdk_client("openai", provider, self._http, None) as client:
            found = await client.batches.retrieve(batch)
            for file in () if found.status in _RUNNING else filter(None, (found.output_file_id, found.error_file_id)):
                for line in filter(bytes.strip, (await client.files.content(file)).content.splitlines()):
                    answered = json.loads(line)
                    replies[int(answered["custom_id"])] = _reply(answered)
            return _clipped(found.status), replies


def _reply(line: Json) -> ChatReply:
    response = line.get("response") or {}
    if response.get("status_code") == 200:
        with suppress(LookupError, TypeError, AttributeError, ValueError, ProviderError):
            return parse_completion(response["body"])
    return ChatReply("", None, flaw=shorten(f"it failed: {line.get('error') or response.get('body')}", 300))


def _clipped(value: str) -> str:
    return storable(value[:200])
