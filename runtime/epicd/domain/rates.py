"""A server's token bucket."""

from dataclasses import dataclass

from epicd.domain.times import parse_rate


@dataclass
class Bucket:
    spent: float = 0.0  # tokens missing from a full bucket
    counted_at: float = 0.0
    held_until: float = 0.0  # the server asked for no calls until then

    def take(self, rate: str | None, burst: int | None, now: float) -> float:
        """Returns the seconds to wait. If that is zero, the call has taken a token."""
        if now < self.held_until:
            return self.held_until - now
        if rate:
            count, seconds = parse_rate(rate)
            now = max(now, self.counted_at)  # another node's clock may be ahead
            self.spent, self.counted_at = max(0, self.spent - (now - self.counted_at) * count / seconds), now
            if (lacking := self.spent + 1 - (burst or count)) > 0:
                return lacking * seconds / count
            self.spent += 1
        return 0

    def hold(self, until: float) -> None:
        self.held_until = max(self.held_until, until)
