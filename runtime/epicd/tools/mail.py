"""The `mail` group: `send_email`."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema

from epicd.config.documents.fields import checked_by
from epicd.config.documents.notifications import SmtpServer
from epicd.domain import times
from epicd.domain.calls import Preview
from epicd.domain.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError, TooLargeError
from epicd.domain.jobs import Artifact
from epicd.domain.names import any_glob_matches, did_you_mean
from epicd.domain.transfers import MailAttachment, MailMessage
from epicd.domain.values import Json, digest, shorten
from epicd.tools import run_files
from epicd.tools.base import Arguments, Builtin, ToolContext, ToolGroup

Deliver = Callable[[Path, SmtpServer, MailMessage, float], Awaitable[str]]

MAX_ATTACHED_BYTES = 16 << 20
_BREAK = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
# No "%" or "!": some servers relay such an address to a domain named before the "@".
_ADDRESS = re.compile(r"(?=.{3,254}$)[\w+'=-]+(\.[\w+'=-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", re.ASCII)
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)[\w.+-]+/[\w.+-]+", re.ASCII)  # neither may be base64-encoded


def _one_line(text: str) -> None:
    if _BREAK.search(text):
        raise ValueError("a mail header cannot hold a newline or another control character")


def _address(text: str) -> None:
    _one_line(text)
    if not _ADDRESS.fullmatch(text) or "=?" in text:
        raise ValueError(f'"{shorten(text, 100)}" is not a plain e-mail address in ASCII, such as ana@example.com')


def _split(value: Any) -> Any:
    return [part.strip(" ") for part in re.split("[,;]", value) if part.strip(" ")] if isinstance(value, str) else value


_Addresses = Annotated[
    tuple[Annotated[str, checked_by(_address)], ...],
    Field(max_length=100),
    BeforeValidator(_split),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class _Email(Arguments):
    to: _Addresses
    """The email address of the recipient."""
    subject: Annotated[str, Field(max_length=900), checked_by(_one_line)] | None = None
    """The subject line."""
    body: str
    """The text of the message."""
    cc: _Addresses = ()
    """An email address that gets a copy."""
    attachments: list[str] = Field(default_factory=list, max_length=20)
    """Names of files that this run has made, to attach."""


def group(deliver: Deliver) -> ToolGroup:
    return ToolGroup(Builtin("send_email", "Send an email message.", _Email, partial(_send, deliver), _preview))


async def _preview(ctx: ToolContext, email: _Email) -> Preview | None:
    """Show the approver which files the attachment names refer to."""
    _check_recipients(ctx, email)
    files = await _attached(ctx, email)
    lines = [f"+ attachment {file.name}, {file.size:,} bytes, sha256 {file.sha256}\n" for file in files]
    return Preview("".join(lines), _fingerprint(files)) if files else None


async def _send(deliver: Deliver, ctx: ToolContext, email: _Email) -> Json:
    assert ctx.server.mail
    _check_recipients(ctx, email)  # the configuration may have changed while it waited for approval
    files = await _attached(ctx, email)
    if ctx.call.preview and ctx.call.preview.base != _fingerprint(files):
        raise ConflictError("an attachment has changed since it was shown, so nothing was sent")
    attachments = tuple([await _attachment(ctx, file) for file in files])
    message = MailMessage(ctx.call.id, times.now(), email.to, _subject(email), email.body, email.cc, attachments)
    folder, seconds = ctx.host.current().config.root, ctx.server.timeout.total_seconds()
    message_id = await deliver(folder, ctx.server.mail, message, seconds)
    return {"sent": True, "message_id": message_id, "recipients": [*email.to, *email.cc]}


def _subject(email: _Email) -> str:
    return email.subject or shorten(_BREAK.split(email.body.strip(), maxsplit=1)[0], 70)


def _check_recipients(ctx: ToolContext, email: _Email) -> None:
    assert ctx.server.mail
    if not email.to:
        raise InvalidError("to: name at least one recipient")
    for address in (*email.to, *email.cc):
        if not any_glob_matches(ctx.server.mail.recipients, address.lower()):
            raise ForbiddenError(
                f'{address} may not be written to; to allow it, add it to mail.recipients of "{ctx.server.name}"'
            )


async def _attached(ctx: ToolContext, email: _Email) -> list[Artifact]:
    if not email.attachments:
        return []
    known = await run_files.list_files(ctx)
    for name in email.attachments:
        if name not in known:
            raise NotFoundError(f'this run has made no file "{shorten(name, 100)}"{did_you_mean(name, known)}')
        if _BREAK.search(known[name].name) or "=?" in known[name].name:
            raise InvalidError(f"the name of {known[name].id} cannot go in a mail header")
    files = [known[name] for name in email.attachments]
    if sum(file.size for file in files) > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"the attachments are larger than {MAX_ATTACHED_BYTES >> 20} MiB together")
    return files


async def _attachment(ctx: ToolContext, file: Artifact) -> MailAttachment:
    kind = _MEDIA_TYPE.match(file.media_type or "")
    data = await run_files.read_file(ctx, file)
    return MailAttachment(file.name, kind[0] if kind else "application/octet-stream", data)


def _fingerprint(files: list[Artifact]) -> str:
    return digest([file.sha256 for file in files])
