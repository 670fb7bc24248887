"""Treats a value that fills a secret parameter as a secret throughout its run, the request included."""

from collections.abc import Collection
from typing import Any

from epicd.domain.calls import Call, DraftCall, Inverse, Proposal, secret_origins
from epicd.domain.offloading import off_loop_if_large
from epicd.domain.runs import Run
from epicd.domain.values import Json, changed, strings
from epicd.gate.catalog import Catalog
from epicd.gate.new_calls import new_call
from epicd.policy.known_secrets import StandIns
from epicd.policy.password_requests import without_quoted
from epicd.policy.secret_parameters import secret_values
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.erasure import Eraser, arguments_of, with_stand_ins
from epicd.runs.run_secrets import REVEALED
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction


class SecretArguments:
    def __init__(self, store: Store, catalog: Catalog, seals: Seals) -> None:
        self._store = store
        self._catalog = catalog
        self._seals = seals

    def catch_up(self, context: RunContext) -> None:
        context.secrets.catch_up(self._seals, context.run, context.calls)

    async def new_call(self, context: RunContext, proposal: Proposal, *, alone: bool) -> tuple[RunContext, Call]:
        """The call has a stand-in for each secret, and carries their values encrypted.

        Erasing reads all of the run's rows, so the calls of a loop leave that until the run waits or ends.
        """
        revealed, characters = context.secrets.revealed, sum(map(len, strings(proposal.arguments)))
        names = [revealed.add(secret) for secret in await off_loop_if_large(characters, self._secrets_in, proposal)]
        if not revealed:
            return context, new_call(context, proposal)
        proposal = await off_loop_if_large(characters, with_stand_ins, proposal, revealed)
        own = revealed.used_in([*names, *arguments_of(proposal)])
        if proposal.doubt:
            proposal = changed(proposal, doubt=without_quoted(proposal.doubt, own.values()))
        if alone and context.secrets.unerased:
            run = await self.erase(context, secret_origins(proposal.arguments, proposal.sources))
            context = changed(context, run=run)
        return context, changed(new_call(context, proposal), withheld=self._seals.encrypt(own))

    async def erase(self, context: RunContext, origins: Collection[str] = ()) -> Run:
        secrets = context.secrets
        count, known = len(secrets.revealed), StandIns(secrets.revealed.originals)  # a copy, since calls may add more
        unstored = {name: secret for name, secret in known.originals.items() if name not in secrets.stored}

        def erase(tx: Transaction) -> tuple[Run, bool]:
            check_uninterrupted(tx, context.run)
            eraser = Eraser(tx, self._seals, known, origins)
            return self._keep(tx, eraser.from_family(context, with_descendants=False), unstored), eraser.has_erased

        run, has_erased = await self._store.transact(erase, run=context.run.id)
        secrets.erased = count
        secrets.stored.update(unstored)
        if has_erased:
            self._store.erase_old_versions()
        return run

    def _keep(self, tx: Transaction, run: Run, unstored: Json) -> Run:
        """Stores the secrets whose calls are not stored yet, or a crash would leave only their stand-ins."""
        if not unstored:
            return run
        withheld = self._seals.decrypt_or_empty(run.withheld) | unstored
        names = [*withheld.get(REVEALED, ()), *unstored]
        return tx.runs.update(run, withheld=self._seals.encrypt(withheld | {REVEALED: names}))

    def _secrets_in(self, proposal: Proposal) -> list[Any]:
        calls = [*(_unconfigured(one) for one in (proposal, proposal.undo) if one), *(proposal.following or ())]
        return [one for call in calls for one in secret_values(call.arguments, self._catalog.schema_of(call.tool))]


def _unconfigured(call: Proposal | Inverse) -> DraftCall:
    """Leaves out values from the configuration: the run's definition already holds them."""
    configured = {name for name, source in call.sources.items() if source.kind == "config"}
    return DraftCall(call.tool, {name: one for name, one in call.arguments.items() if name not in configured})
