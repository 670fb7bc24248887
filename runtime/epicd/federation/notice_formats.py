"""A notification as Slack, Teams and ntfy take it. Only epicd's own link is ever markup."""

import html
import json
from collections.abc import Callable
from urllib.parse import urlsplit

from epicd.domain.notices import Notice
from epicd.domain.values import Json, shorten

LINK_LABEL = "Open in the console"
# Each is under the service's limit: 3,000 characters in a block; 28 KB in a message; 4,096 bytes in a message.
_SLACK_CHARACTERS, _TEAMS_BYTES, _NTFY_BYTES = 2900, 18_000, 3500
_MAX_TITLE = 150


def slack(url: str, notice: Notice, link: str | None) -> tuple[str, Json]:
    """Returns where to post, and the body. Slack shows `blocks`; its push and other receivers read `text`.

    The link is no button, since Slack shows a warning when a webhook's button is clicked.
    """
    title = _slack_text(notice.title)
    fitted = _slack_text(_fit(notice.text, _SLACK_CHARACTERS, lambda text: len(_slack_text(text))))
    sections = [f"```\n{fitted}\n```", *([f"<{link}|{LINK_LABEL}>"] if link else [])]
    return url, {
        "text": f"{title}\n```\n{_slack_text(notice.text)}\n```" + (f"\n{link}" if link else ""),
        "blocks": [
            {"type": "header", "text": {"type": "plain_text", "text": shorten(title, _MAX_TITLE), "emoji": False}},
            # With `verbatim`, Slack makes no link or mention out of plain words.
            *({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in sections),
        ],
        "unfurl_links": False,
        "unfurl_media": False,
        "epicd": _about(notice, link),
    }


def teams(url: str, notice: Notice, link: str | None) -> tuple[str, Json]:
    lines = _fit(notice.text, _TEAMS_BYTES, lambda text: len(json.dumps(text))).splitlines()
    card = {
        "type": "AdaptiveCard",
        "version": "1.2",  # the first with RichTextBlock, so that old clients show the card too
        "body": [
            _paragraph(shorten(notice.title, _MAX_TITLE), weight="Bolder", size="Medium"),
            *map(_paragraph, lines),
        ],
        "actions": [{"type": "Action.OpenUrl", "title": LINK_LABEL, "url": link}] if link else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return url, {"type": "message", "attachments": [attachment], "epicd": _about(notice, link)}


def ntfy(url: str, notice: Notice, link: str | None) -> tuple[str, Json]:
    """JSON goes to the server's root. ntfy's other way takes headers, where text could become an action."""
    parts = urlsplit(url)
    root, _, topic = parts.path.rstrip("/").rpartition("/")
    return parts._replace(path=f"{root}/").geturl(), {
        "topic": topic,
        "title": shorten(notice.title, _MAX_TITLE),
        "message": _fit(notice.text, _NTFY_BYTES, lambda text: len(json.dumps(text, ensure_ascii=False).encode())),
        "priority": 3 if notice.event in ("failure", "test") else 4,  # high, when a call waits for a person
        **({"click": link, "actions": [{"action": "view", "label": LINK_LABEL, "url": link}]} if link else {}),
    }


FORMATS = {"slack": slack, "teams": teams, "ntfy": ntfy}


def _about(notice: Notice, link: str | None) -> Json:
    return {"id": notice.id, "event": notice.event, "subject": notice.subject, "agent": notice.agent, "url": link}


def _slack_text(text: str) -> str:
    """Slack reads `&`, `<` and `>` as links and mentions, and a backtick would end the code block."""
    return html.escape(text, quote=False).replace("`", "'")


def _paragraph(text: str, **style: str) -> Json:
    """A TextRun, unlike a TextBlock, is not Markdown. It would still show `{{DATE(...)}}` as a date."""
    run = {"type": "TextRun", "text": text.replace("{{DATE", "{{ DATE").replace("{{TIME", "{{ TIME"), **style}
    return {"type": "RichTextBlock", "spacing": "Small", "inlines": [run]}


def _fit(text: str, limit: int, size: Callable[[str], int]) -> str:
    """Shortens the largest lines, so that every line keeps its beginning."""
    lines = text.split("\n")
    while size("\n".join(lines)) > limit and len(largest := max(lines, key=size)) > 2:
        lines[lines.index(largest)] = shorten(largest, len(largest) * 3 // 4)
    return "\n".join(lines)
