"""Unstored communication between nodes: messages over LISTEN/NOTIFY, and labels in application_name."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from psycopg import Notify

from epicd.store.postgres.session import PostgresSession

_CHANNEL = "epicd"
_PIECE = 1900  # characters, of up to four bytes each; a notification holds under 8,000 bytes
_LABEL_PREFIX = "epicd "
_PRESENCE = 3  # the class of the advisory lock that names a session's process; a pooler hides the backend's pid


class Presence(NamedTuple):
    process: int
    label: str
    idle_seconds: float  # since the database last heard from it


def listen(session: PostgresSession, process: int) -> None:
    session.begin((f"LISTEN {_CHANNEL}; SELECT pg_advisory_lock_shared({_PRESENCE}, {process})", ()))


def set_label(session: PostgresSession, label: str) -> None:
    session.execute("SELECT set_config('application_name', ?, false)", [_LABEL_PREFIX + label])


def present(session: PostgresSession) -> list[Presence]:
    """A process that has reconnected may still have its old session, so only its latest counts."""
    rows = session.execute(
        "SELECT DISTINCT ON (objid) objid, application_name, EXTRACT(EPOCH FROM now() - state_change)::float "
        "FROM pg_locks JOIN pg_stat_activity USING (pid) "
        f"WHERE locktype = 'advisory' AND classid = {_PRESENCE} AND objsubid = 2 AND datname = current_database() "
        "AND application_name LIKE ? AND state_change NOTNULL ORDER BY objid, state_change DESC",
        [f"{_LABEL_PREFIX}_%"],
    )
    return [Presence(process, name.removeprefix(_LABEL_PREFIX), seconds) for process, name, seconds in rows]


def send(session: PostgresSession, sender: int, number: int, text: str) -> None:
    """Delivered on commit. Each piece has a distinct header, because PostgreSQL merges equal notifications."""
    starts = range(0, len(text) or 1, _PIECE)
    for start in starts:
        piece = f"{sender} {number} {starts[-1] - start} {text[start : start + _PIECE]}"
        session.send_with_next("SELECT pg_notify(?, ?)", [_CHANNEL, piece])


class MessageAssembler:
    """Reassembles other nodes' messages. The pieces of one message arrive together and in order."""

    def __init__(self, own: int) -> None:
        self._own = str(own)
        self._pieces: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def assemble(self, notifications: Iterable[Notify], messages: deque[str]) -> bool:
        """Adds each whole message to `messages`. Returns whether any notification was another node's."""
        foreign = [parts for one in notifications if (parts := one.payload.split(" ", 3))[0] != self._own]
        for parts in foreign:
            match parts:
                case [sender, number, left, piece] if piece:
                    self._pieces[sender, number].append(piece)
                    if left == "0":
                        messages.append("".join(self._pieces.pop((sender, number))))
        return bool(foreign)
