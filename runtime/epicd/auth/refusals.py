"""Records requests that were forbidden, at a rate that cannot fill the disk."""

import time
from collections import Counter
from contextlib import suppress

from epicd.domain.callers import Caller
from epicd.domain.errors import StoreError
from epicd.domain.values import shorten, storable
from epicd.runs.journal import Journal
from epicd.store.database import Store

RECORDS_A_MINUTE = 30  # for each user


class RefusalLog:
    def __init__(self, store: Store, journal: Journal) -> None:
        self._store = store
        self._journal = journal
        self._minute = 0
        self._counts: Counter[int] = Counter()

    async def record(self, caller: Caller, request: str, reason: str) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._counts = minute, Counter()
        self._counts[caller.uid] += 1
        if self._counts[caller.uid] <= RECORDS_A_MINUTE:
            request, reason = storable(request), shorten(storable(reason), 500)
            with suppress(StoreError):
                await self._store.transact(
                    lambda tx: self._journal.record(
                        tx, "access.refused", actor=caller.user, role=caller.role, request=request, reason=reason
                    ),
                    lock="refusals",
                )
