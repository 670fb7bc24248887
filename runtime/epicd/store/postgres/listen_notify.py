"""Unstored communication between nodes: messages over LISTEN/NOTIFY, and labels in application_name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from psycopg import Notify

from epicd.store.postgres.session import PostgresSession

_CHANNEL = "epicd"
_PIECE = 1900  # characters, of up to four bytes each; a notification holds under 8,000 bytes
_LABEL_PREFIX = "epicd "


def listen(session: PostgresSession) -> None:
    session.begin(f"LISTEN {_CHANNEL}")


def set_label(session: PostgresSession, label: str) -> None:
    session.execute("SELECT set_config('application_name', ?, false)", [_LABEL_PREFIX + label])


def labels(session: PostgresSession) -> list[tuple[int, str, float]]:
    rows = session.execute(
        "SELECT pid, application_name, EXTRACT(EPOCH FROM clock_timestamp() - state_change)::float "
        "FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE ? AND state_change NOTNULL",
        [f"{_LABEL_PREFIX}_%"],
    )
    return [(process, name.removeprefix(_LABEL_PREFIX), seconds) for process, name, seconds in rows]


def send(session: PostgresSession, sender: str, number: int, text: str) -> None:
    """Delivered on commit. Each piece has a distinct header, because PostgreSQL merges equal notifications."""
    starts = range(0, len(text) or 1, _PIECE)
    for start in starts:
        piece = f"{sender} {number} {starts[-1] - start} {text[start : start + _PIECE]}"
        session.execute("SELECT pg_notify(?, ?)", [_CHANNEL, piece])


class MessageAssembler:
    """Reassembles other nodes' messages. The pieces of one message arrive together and in order."""

    def __init__(self, own: str) -> None:
        self._own = own
        self._pieces: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def assemble(self, notifications: Iterable[Notify]) -> Iterator[str]:
        for one in notifications:
            match one.payload.split(" ", 3):
                case [sender, number, left, piece] if piece and sender != self._own:
                    self._pieces[sender, number].append(piece)
                    if left == "0":
                        yield "".join(self._pieces.pop((sender, number)))
