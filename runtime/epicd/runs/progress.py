"""Shows the progress that a server reports for a call. It is kept in memory, and no model sees it."""

import json
from dataclasses import dataclass

from epicd.domain.tools import CallContext
from epicd.domain.values import shorten, storable
from epicd.policy.active_config import CurrentConfig
from epicd.runs.run_events import RunEvents
from epicd.runs.seals import Seals

_EVENT = "call.progress"
_MAX_READ, _MAX_SHOWN = 10_000, 300  # characters


@dataclass(frozen=True)
class ProgressReporter:
    current: CurrentConfig
    seals: Seals
    events: RunEvents

    def report(self, context: CallContext, text: str) -> None:
        secrets = self.seals.secrets_of(context.run, context.call).values()
        text = self.current().redactor.without_secrets(storable(text[:_MAX_READ]), secrets)
        self.events.publish(context.run.id, {"call": context.call.id, "text": shorten(text, _MAX_SHOWN)}, _EVENT)


def latest_progress(events: RunEvents, run: str, call: str) -> str | None:
    recent = (json.loads(one.text) for one in reversed(events.transient_since(run, 0)) if call in one.text)
    return next((one["data"]["text"] for one in recent if one["type"] == _EVENT), None)
