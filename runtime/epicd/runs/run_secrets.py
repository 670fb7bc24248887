"""What a run has learned about secrets. Each call stores its own share, so a step reads only what is new."""

from collections.abc import Sequence

from epicd.domain.calls import OPEN_STATES, Call
from epicd.domain.runs import Run
from epicd.domain.values import Json
from epicd.policy.known_secrets import StandIns
from epicd.runs.seals import Seals

# Besides stand-ins, `withheld` may have these keys.
LAST_MARK, MARK = "marks", "mark "
REVEALED = "revealed"  # in a run's: the stand-ins that it learned from a call, and not from its request


class RunSecrets:
    """Only the event loop changes this. Other threads may read `revealed`."""

    def __init__(self) -> None:
        self.revealed = StandIns()  # the values that have filled a secret parameter
        self.erased = 0  # how many of those have been erased from the run's rows
        self.stored: set[str] = set()  # the stand-ins whose values would survive a crash
        self.last_mark = 0
        self._marks: dict[str, int] = {}
        self._calls_read: int | None = None
        self._open: list[int] = []

    @property
    def unerased(self) -> int:
        return len(self.revealed) - self.erased

    def catch_up(self, seals: Seals, run: Run, calls: Sequence[Call]) -> None:
        if self._calls_read is None:
            withheld = seals.decrypt_or_empty(run.withheld)
            self._learn({name: withheld[name] for name in withheld.get(REVEALED, ())})
            self._read_marks(withheld)  # where an older version kept them
        positions = [*self._open, *range(self._calls_read or 0, len(calls))]
        for position in positions:  # an open call is read again, since its child run may add to it
            self._learn(withheld := seals.decrypt_or_empty(calls[position].withheld))
            self._read_marks(withheld)
        self._calls_read, self._open = len(calls), [at for at in positions if calls[at].state in OPEN_STATES]

    def mark_of(self, key: str | None) -> int:
        """The number of a secret's marker. With no key, the secret is unknown, and gets a new number."""
        if key in self._marks:
            return self._marks[key]
        self.last_mark += 1
        self._marks |= {key: self.last_mark} if key else {}
        return self.last_mark

    def _learn(self, withheld: Json) -> None:
        self.revealed.update(withheld)
        self.stored.update(withheld)

    def _read_marks(self, withheld: Json) -> None:
        self._marks |= {key: number for key, number in withheld.items() if key.startswith(MARK)}
        self.last_mark = max(self.last_mark, withheld.get(LAST_MARK, 0))
