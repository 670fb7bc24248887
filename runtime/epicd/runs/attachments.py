"""Turns an attached file or an event into an Attachment. Images stay as they are, and the rest becomes text."""

import json
from base64 import b64encode

from epicd.domain.calls import Trust
from epicd.domain.errors import TooLargeError
from epicd.domain.names import new_id
from epicd.domain.threads import EVENT, Attachment
from epicd.knowledge.extraction import text_of
from epicd.policy import screening
from epicd.policy.active_config import ActiveConfig

MAX_BYTES = 10 << 20
_IMAGES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


def file_attachment(active: ActiveConfig, run: str, name: str, data: bytes) -> Attachment:
    """Blocks. Detects the type from the content, so a file's name cannot pass an image off as text."""
    if len(data) > MAX_BYTES:
        raise TooLargeError(f"{name} is larger than {MAX_BYTES >> 20} MiB")
    id_, kind = new_id("attachment"), next((kind for start, kind in _IMAGES.items() if data.startswith(start)), None)
    if kind and (kind != "webp" or data[8:12] == b"WEBP"):
        return Attachment(id=id_, run=run, name=name, media_type=f"image/{kind}", content=b64encode(data).decode())
    text = active.redactor.without_secrets(text_of(name, data))
    signals = screening.signals(text, Trust.UNSTRUCTURED, active.config.runtime.strictness)
    return Attachment(id=id_, run=run, name=name, media_type="text/plain", content=text, signals=signals)


def event_attachment(active: ActiveConfig, run: str, event: object) -> Attachment:
    text = json.dumps(active.redactor.without_secrets(event), ensure_ascii=False)
    signals = screening.signals(text, Trust.UNSTRUCTURED, active.config.runtime.strictness)
    return Attachment(id=new_id("event"), run=run, name="event", media_type=EVENT, content=text, signals=signals)
