"""Delivers one notification, to a webhook or a mail server."""

import asyncio
from pathlib import Path

import httpx2

from epicd.config.documents.notifications import Notification
from epicd.domain.notices import Notice, UndeliveredError
from epicd.domain.transfers import MailMessage, TransferError
from epicd.federation import smtp
from epicd.federation.notice_formats import FORMATS, LINK_LABEL
from epicd.federation.outbound import Outbound, retry_after

_SECONDS = 15


async def deliver(folder: Path, channel: Notification, notice: Notice, link: str | None) -> None:
    try:
        if channel.smtp:
            text = f"{notice.text}\n\n{LINK_LABEL}:\n{link}" if link else notice.text
            mail = MailMessage(notice.id, notice.created_at, channel.smtp.to, f"[epicd] {notice.title}", text)
            await smtp.send(folder, channel.smtp, mail, _SECONDS, all_or_none=False)
        else:
            async with asyncio.timeout(_SECONDS):
                await _post(channel, notice, link)
    except TimeoutError:
        raise UndeliveredError(f"there was no answer within {_SECONDS}s") from None
    except (httpx2.HTTPError, OSError, UnicodeError, TransferError) as error:
        raise UndeliveredError(str(error) or type(error).__name__) from None


async def _post(channel: Notification, notice: Notice, link: str | None) -> None:
    url, body = FORMATS[channel.body_format](str(channel.webhook), notice, link)
    headers = {"Idempotency-Key": notice.id} | ({"Authorization": f"Bearer {channel.token}"} if channel.token else {})
    async with Outbound(lambda: [url]).client(headers) as client:
        reply = await client.post(url, json=body, follow_redirects=False)
    if not reply.is_success:
        raise UndeliveredError(f"it answered {reply.status_code} {reply.reason_phrase}", retry_after(reply))
