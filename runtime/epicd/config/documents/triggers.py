"""An agent's `triggers`."""

import re
from base64 import b64decode
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from epicd.config.documents.fields import AnyCase, Duration, Name, Section, Text, checked_by, short_for
from epicd.config.documents.log_triggers import JournalFilter, LogPath, Patterns, Threshold, check_groups
from epicd.config.expressions import EVENTS
from epicd.domain.names import did_you_mean

KINDS = ("cron", "every", "file", "webhook", "tail", "journal")
FIRE_RETENTION = timedelta(days=30)
STANDARD_HEADERS = ("webhook-signature", "svix-signature")  # those of the Standard Webhooks scheme
_CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def _cron(text: str) -> str:
    text = " ".join(text.split())
    text = _CRON_ALIASES.get(text.lower(), text)
    if len(text.split()) != 5:
        raise ValueError('write five fields (minute, hour, day, month, weekday), such as "*/15 * * * *", or @daily')
    try:
        next(CronSim(text, datetime(2000, 1, 1, tzinfo=UTC)))
    except CronSimError as error:
        raise ValueError(f'"{text}" is not a crontab schedule: {str(error).lower()}') from None
    except StopIteration:
        raise ValueError(f'"{text}" names no day that exists') from None
    return text


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def known_zone(text: str) -> str:
    if text.lower() not in _zones():
        hint = did_you_mean(text, _zones().values()) or '; write a name such as "Europe/Berlin" or "UTC"'
        raise ValueError(f'there is no time zone "{text}"{hint}')
    return _zones()[text.lower()]


def _file_pattern(text: str) -> None:
    folder, _, name = text.rpartition("/")
    if not name or "*" in folder or "**" in name:
        raise ValueError('name a file, or files of one folder, such as "inbox/*.json"')


def _key(text: str) -> None:
    if not re.fullmatch(r"[!-~]{12,}", text):
        raise ValueError("use 12 or more ASCII characters with no spaces; `openssl rand -hex 24` makes a good one")


def _within_retention(span: timedelta) -> timedelta:
    if span > FIRE_RETENTION:
        raise ValueError(f"fires are remembered for {FIRE_RETENTION.days}d at most")
    return span


Key = Annotated[Text, checked_by(_key)]


class Webhook(Section):
    token: Key | None = Field(default=None, repr=False)
    """A token that the sender must give as `Authorization: Bearer`, or alone in `header`."""
    hmac: Key | None = Field(default=None, repr=False)
    """The key for the sender's HMAC-SHA256 signature."""
    header: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]+$")
    """The header with the token or signature. For `hmac` it sets the scheme; the default is `X-Hub-Signature-256`."""
    dedupe: Annotated[Duration, AfterValidator(_within_retention)] = timedelta(hours=24)
    """How long to ignore repeated deliveries of the same event, up to 30d."""
    unique_bodies: bool = False
    """Whether each event has a body of its own, so that a repeated body is a duplicate even after other deliveries."""

    @model_validator(mode="after")
    def _is_authenticated(self) -> Self:
        if (self.token is None) == (self.hmac is None):
            raise ValueError("a webhook has either token or hmac")
        try:
            _ = self.signing_key
        except ValueError:
            raise ValueError(f"for {self.header}, hmac is the sender's secret: whsec_ and then base64") from None
        return self

    @property
    def signing_key(self) -> bytes:
        if not self.hmac or (self.header or "").lower() not in STANDARD_HEADERS:
            return (self.hmac or "").encode()
        encoded = self.hmac.removeprefix("whsec_").rstrip("=")
        return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


class Schedule(Section):
    cron: Annotated[str, Field(max_length=1000), AfterValidator(_cron)] | None = None
    """A crontab schedule, such as `"*/15 * * * *"` or `"@daily"`."""
    timezone: Annotated[str, AfterValidator(known_zone)] | None = None
    """The time zone for `cron`, such as `Europe/Berlin`. The default is the host's."""
    every: Duration | None = None
    """An interval of 1s or more, counted from when the trigger was first loaded."""
    input: str = Field(default="", max_length=100_000)
    """The request that each run gets. A playbook does not need one."""
    missed: Annotated[Literal["skip", "once"], AnyCase] = "skip"
    """Whether to skip, or run once for, fires that are over a minute late, as after the daemon was down."""
    overlap: Annotated[Literal["skip", "queue", "allow"], AnyCase] | None = None
    """What to do if the last run is active. The default is `skip` for schedules, `allow` with `key`, else `queue`."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in KINDS if kind in type(self).model_fields]
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise ValueError(f"a trigger has exactly one of {', '.join(kinds)}")
        if self.timezone and not self.cron:
            raise ValueError("timezone goes with cron")
        if self.cron and self.timezone and not next(CronSim(self.cron, datetime.now(ZoneInfo(self.timezone))), None):
            raise ValueError(f'"{self.cron}" names only times that {self.timezone} skips when its clocks change')
        if self.every and self.every < timedelta(seconds=1):
            raise ValueError("every is at least 1s")
        if "missed" in self.model_fields_set and not self.timed:
            raise ValueError("missed goes with cron or every")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind, None) is not None)

    @property
    def timed(self) -> bool:
        return self.kind in ("cron", "every")

    @property
    def on_overlap(self) -> str:
        return self.overlap or ("skip" if self.timed else "queue")


class Trigger(Schedule):
    name: Name | None = None
    """The trigger's name. The default is its kind, such as `cron`, then `cron-2` for the second."""
    file: Annotated[str, checked_by(_file_pattern)] | None = None
    """Fires when this file appears or changes. The file name may contain `*`."""
    webhook: Webhook | None = None
    """Fires on `POST /v1/hooks/AGENT/NAME`."""
    tail: LogPath | None = None
    """Fires on the lines that are added to this log file."""
    journal: Annotated[JournalFilter, short_for(JournalFilter, "unit")] | None = None
    """Fires on new entries of systemd's journal. A plain name is short for `{unit: NAME}`."""
    match: Patterns = ()
    """For a log: an RE2 pattern, or several, that a line must contain. Named groups become fields of `event`."""
    threshold: Threshold | None = None
    """For a log: fires only when this many lines match within a time."""
    content: bool = True
    """Whether the event has a `file`'s content, or a log's `lines`. Use `false` for a large or binary file."""
    when: Annotated[Text, checked_by(partial(EVENTS.check, returns="bool"))] | None = None
    """A CEL condition on `event`. The event starts a run only if it is true."""
    for_each: Annotated[Text, checked_by(partial(EVENTS.check, returns="list"))] | None = None
    """A CEL list over a webhook's `event`, such as `event.alerts`. Each item is then an `event` of its own."""
    key: Annotated[Text, checked_by(EVENTS.check)] | None = None
    """CEL over `event`, such as `event.ip`. The trigger has one open run at most for each value."""
    denial_cooldown: Duration = timedelta(hours=1)
    """How long a `key` starts no run after a person has denied a call of its last run."""
    withdraw: Annotated[Text, checked_by(partial(EVENTS.check, returns="bool"))] | None = None
    """A CEL condition on `event`. If it is true, the event withdraws the approval of its `key`'s open run."""

    @model_validator(mode="after")
    def _has_an_event_to_test(self) -> Self:
        if self.when and self.timed:
            raise ValueError("when goes with an event, and a schedule has none; a playbook's steps have their own")
        if self.key and self.timed:
            raise ValueError("key goes with an event, and a schedule has none; use overlap")
        if self.for_each and not self.webhook:
            raise ValueError("for_each goes with webhook; a playbook's steps have their own")
        if not self.key and (given := sorted(self.model_fields_set & {"withdraw", "denial_cooldown"})):
            raise ValueError(f"{given[0]} goes with key, such as `key: event.ip`, which says whose run it is about")
        if not (self.content or self.file or self.follows_log):
            raise ValueError("content goes with file, tail or journal")
        if not self.follows_log and (given := sorted(self.model_fields_set & {"match", "threshold"})):
            raise ValueError(f"{given[0]} goes with tail or journal")
        if self.threshold:
            check_groups(self.match, self.threshold)
        return self

    @property
    def follows_log(self) -> bool:
        return self.kind in ("tail", "journal")

    @property
    def on_overlap(self) -> str:
        return "allow" if self.key and not self.overlap else super().on_overlap


def name_triggers(triggers: tuple[Trigger, ...]) -> list[tuple[str, Trigger]]:
    names = []
    for index, trigger in enumerate(triggers):
        before = sum(one.kind == trigger.kind and not one.name for one in triggers[:index])
        names.append(trigger.name or (f"{trigger.kind}-{before + 1}" if before else trigger.kind))
    return list(zip(names, triggers, strict=True))
