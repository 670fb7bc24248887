"""Computes when a schedule is due. APScheduler's cron trigger gets weekdays and daylight saving wrong."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from tzlocal import get_localzone

from epicd.config.documents.triggers import Schedule

NEVER = datetime(9000, 1, 1, tzinfo=UTC)  # for a schedule whose every time falls in a daylight saving gap


@dataclass(frozen=True)
class Timetable:
    schedule: Schedule
    since: datetime  # when the trigger became active

    def after(self, moment: datetime) -> datetime:
        if every := self.schedule.every:
            return self.since + ((moment - self.since) // every + 1) * every
        zone = ZoneInfo(self.schedule.timezone) if self.schedule.timezone else get_localzone()
        # In a repeated hour, cronsim may first return a time from the hour's first pass.
        upcoming = (time.astimezone(UTC) for time in CronSim(str(self.schedule.cron), moment.astimezone(zone)))
        return next((time for time in upcoming if time > moment), NEVER)

    def latest(self, now: datetime) -> datetime | None:
        """The latest due time since activation. Binary search keeps this fast after long downtime."""
        low = self.since if self.since <= now else now - timedelta(minutes=1)  # the clock was set back
        if (found := self.after(low)) > now:
            return None
        high = now
        while (following := self.after(found)) <= now:
            middle = following + (high - following) / 2
            if (later := self.after(middle)) <= now:
                found = later
            else:
                found, high = following, middle
        return found
