"""A value that fills a secret parameter is a secret everywhere, though only the planned call may show that."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from epicd.domain.calls import Draft, Proposal
from epicd.domain.runs import Run
from epicd.domain.values import Json, changed, strings
from epicd.gate.admission import Start
from epicd.gate.catalog import Catalog
from epicd.gate.seals import Seals
from epicd.gate.standing import Standing, check_undisturbed
from epicd.policy.parameters import secret_values
from epicd.policy.redaction import with_stand_ins
from epicd.store.database import Store, Transaction

_SCREENED_INLINE = 20_000  # characters; longer arguments are screened off the event loop


class Withholding:
    def __init__(self, store: Store, catalog: Catalog, seals: Seals) -> None:
        self._store = store
        self._catalog = catalog
        self._seals = seals

    async def apply(
        self, standing: Standing, proposals: Sequence[Proposal], start: Start | None
    ) -> tuple[Standing, Sequence[Proposal]]:
        """Puts a stand-in for each such value in the proposals, and in the stored request."""
        if sum(len(text) for one in proposals for text in strings(one.arguments)) > _SCREENED_INLINE:
            secrets = await asyncio.to_thread(self._secrets_in, proposals)
        else:
            secrets = self._secrets_in(proposals)
        if not secrets:
            return standing, proposals

        def withhold(tx: Transaction) -> tuple[Standing, Sequence[Proposal]]:
            if start:
                start(tx)
            check_undisturbed(tx, standing.run)
            run = tx.runs.get(standing.run.id)
            if run is None or run.envelope.seal != self._seals.of_run(run):  # an edited row gets no new seal
                return standing, proposals
            withheld = self._seals.unlock(run.withheld)

            def hide(value: Any) -> Any:
                return with_stand_ins(value, secrets, withheld)

            def hidden(proposal: Proposal) -> Proposal:
                return replace(
                    proposal,
                    arguments=hide(proposal.arguments),
                    sources={name: replace(one, detail=hide(one.detail)) for name, one in proposal.sources.items()},
                    doubt=hide(proposal.doubt),
                    following=proposal.following
                    and tuple(replace(one, arguments=hide(one.arguments)) for one in proposal.following),
                )

            shown = [hidden(one) for one in proposals]
            changes: Json = {
                "input": hide(run.input),
                "direct": run.direct and run.direct | {"arguments": hide(run.direct["arguments"])},
                "steering": tuple(replace(one, text=hide(one.text)) for one in run.steering),
            }
            return replace(standing, run=self._resealed(tx, run, changes, withheld)), shown

        return await self._store.transact(withhold)

    def _secrets_in(self, proposals: Sequence[Proposal]) -> list[Any]:
        found = []
        for proposal in proposals:
            # What the configuration gives is in the run's definition already.
            given = {name for name, source in proposal.sources.items() if source.kind == "config"}
            own = Draft(proposal.tool, {name: one for name, one in proposal.arguments.items() if name not in given})
            for call in (own, *(proposal.following or ())):
                found += secret_values(call.arguments, self._catalog.schema_of(call.tool))
        return found

    def _resealed(self, tx: Transaction, run: Run, changes: Json, withheld: Json) -> Run:
        envelope = changed(run.envelope, seal=self._seals.of_run(changed(run, **changes)))
        return tx.runs.update(run, **changes, withheld=self._seals.lock(withheld), envelope=envelope)
