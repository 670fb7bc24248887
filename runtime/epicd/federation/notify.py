"""Delivers one notification, to a webhook or a mail server."""

import asyncio
import html
from pathlib import Path

import httpx2

from epicd.config.documents.notifications import Notification
from epicd.domain.notices import Notice, UndeliveredError
from epicd.domain.transfers import MailMessage, TransferError
from epicd.federation import smtp
from epicd.federation.outbound import Outbound, retry_after

_SECONDS = 15


async def deliver(folder: Path, channel: Notification, notice: Notice) -> None:
    try:
        if channel.smtp:
            mail = MailMessage(notice.id, notice.created_at, channel.smtp.to, f"[epicd] {notice.title}", notice.text)
            await smtp.send(folder, channel.smtp, mail, _SECONDS, all_or_none=False)
        else:
            async with asyncio.timeout(_SECONDS):
                await _post(str(channel.webhook), notice)
    except TimeoutError:
        raise UndeliveredError(f"there was no answer within {_SECONDS}s") from None
    except (httpx2.HTTPError, OSError, UnicodeError, TransferError) as error:
        raise UndeliveredError(str(error) or type(error).__name__) from None


async def _post(url: str, notice: Notice) -> None:
    """Slack reads `&`, `<` and `>` as links and mentions, so they are escaped. The code block disables other markup."""
    title, text = (html.escape(part, quote=False).replace("`", "'") for part in (notice.title, notice.text))
    about = {"id": notice.id, "event": notice.event, "subject": notice.subject, "agent": notice.agent}
    body = {"text": f"{title}\n```\n{text}\n```", "unfurl_links": False, "unfurl_media": False, "epicd": about}
    async with Outbound(lambda: [url]).client({"Idempotency-Key": notice.id}) as client:
        reply = await client.post(url, json=body, follow_redirects=False)
    if not reply.is_success:
        raise UndeliveredError(f"it answered {reply.status_code} {reply.reason_phrase}", retry_after(reply))
