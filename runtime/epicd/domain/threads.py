"""Conversations, and the files that come with a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from epicd.domain.calls import Call, CallState, Trust
from epicd.domain.runs import Run

EVENT = "application/json"  # the media type of what a trigger or a job hands to its run
# The media types of the context that is loaded before a run's first step.
PASSAGE, MEMORY, NOTES, SKILL = (f"application/x.{name}+json" for name in ("passage", "memory", "notes", "skill"))
COMPUTED = "application/x.computed+json"  # the rows that answered a run's question, for its thread's next turn
_TITLES = {EVENT: "event", COMPUTED: "rows", PASSAGE: "passage", MEMORY: "memory", NOTES: "notes", SKILL: "skill"}


@dataclass(frozen=True, kw_only=True)
class Thread:
    id: str
    number: int = 0
    agent: str
    owner: str
    owner_uid: int
    tenant: str = ""
    created_at: str


@dataclass(frozen=True, kw_only=True)
class Attachment:
    id: str
    number: int = 0
    run: str
    name: str
    media_type: str
    content: str  # text with secrets removed; for an image, base64
    signals: tuple[str, ...] = ()
    trust: Trust = Trust.UNSTRUCTURED

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def is_context(self) -> bool:
        return self.media_type in (PASSAGE, MEMORY, NOTES, SKILL)

    @property
    def title(self) -> str:
        return _TITLES.get(self.media_type, "file")

    def as_evidence(self) -> Call:
        """Presents the attachment to planners and policies as the result of a call."""
        return Call(
            id=self.id,
            tool=f"attached.{self.title}",
            arguments={},
            sources={},
            state=CallState.SUCCEEDED,
            result=self.content,
            trust=self.trust,
            signals=self.signals,
        )


@dataclass(frozen=True)
class Turn:
    """An earlier run of a thread."""

    run: Run
    calls: Sequence[Call]  # the turn's attachments as evidence, then its ended calls
