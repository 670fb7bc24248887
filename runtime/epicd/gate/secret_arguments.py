"""Treats a value that fills a secret parameter as a secret throughout its run, the request included."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from epicd.domain.calls import DraftCall, Inverse, Proposal
from epicd.domain.offloading import off_loop_if_large
from epicd.domain.runs import Run
from epicd.domain.values import Json, as_text, changed, parse_or_text, strings
from epicd.gate.catalog import Catalog
from epicd.policy.redaction import with_stand_ins
from epicd.policy.secret_parameters import secret_values
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.seals import Seals
from epicd.store.database import Store, Transaction


class SecretArguments:
    def __init__(self, store: Store, catalog: Catalog, seals: Seals) -> None:
        self._store = store
        self._catalog = catalog
        self._seals = seals

    async def replace_secrets(
        self, context: RunContext, proposals: Sequence[Proposal]
    ) -> tuple[RunContext, Sequence[Proposal]]:
        """Replaces each secret value with a stand-in, in the proposals, and in all that the run has stored."""
        characters = sum(len(text) for one in proposals for text in strings(one.arguments))
        secrets = await off_loop_if_large(characters, self._secrets_in, proposals)
        if not secrets:
            return context, proposals

        def withhold(tx: Transaction) -> tuple[RunContext, Sequence[Proposal]]:
            check_uninterrupted(tx, context.run)
            run = tx.runs.get(context.run.id)
            if run is None or not self._seals.is_intact(run):  # never reseal a row that was tampered with
                return context, proposals
            withheld = self._seals.decrypt(run.withheld)

            def hide(value: Any) -> Any:
                return with_stand_ins(value, secrets, withheld)

            def hidden(proposal: Proposal) -> Proposal:
                return replace(
                    proposal,
                    arguments=hide(proposal.arguments),
                    sources={name: replace(one, detail=hide(one.detail)) for name, one in proposal.sources.items()},
                    undo=proposal.undo and replace(proposal.undo, arguments=hide(proposal.undo.arguments)),
                    doubt=hide(proposal.doubt),
                    opaque=hide(proposal.opaque),
                    following=proposal.following
                    and tuple(
                        replace(one, arguments=hide(one.arguments), opaque=hide(one.opaque))
                        for one in proposal.following
                    ),
                )

            shown = [hidden(one) for one in proposals]
            _hide_in_evidence(tx, context, hide)
            _hide_in_step_records(tx, run, hide)
            changes: Json = {
                "input": hide(run.input),
                "direct": run.direct and run.direct | {"arguments": hide(run.direct["arguments"])},
                "steering": tuple(replace(one, text=hide(one.text)) for one in run.steering),
            }
            return replace(context, run=self._resealed(tx, run, changes, withheld)), shown

        replaced, shown = await self._store.transact(withhold, run=context.run.id)
        self._store.erase_old_versions()
        return replaced, shown

    def _secrets_in(self, proposals: Sequence[Proposal]) -> list[Any]:
        found = []
        for proposal in proposals:
            own = [_unconfigured(one) for one in (proposal, proposal.undo) if one]
            for call in (*own, *(proposal.following or ())):
                found += secret_values(call.arguments, self._catalog.schema_of(call.tool))
        return found

    def _resealed(self, tx: Transaction, run: Run, changes: Json, withheld: Json) -> Run:
        envelope = changed(run.envelope, seal=self._seals.of_run(changed(run, **changes)))
        return tx.runs.update(run, **changes, withheld=self._seals.encrypt(withheld), envelope=envelope)


def _hide_in_evidence(tx: Transaction, context: RunContext, hide: Callable[[Any], Any]) -> None:
    """Searches every result: an argument's source names only one of those that hold its value."""
    results = hide([call.result for call in context.calls])
    holding = [call for call, result in zip(context.calls, results, strict=True) if result != call.result]
    for known in (*holding, *context.open_calls):  # a call may have ended, or been rewritten, during this step
        if (call := tx.calls.get(known.id)) and call.result and (text := _hidden(call.result, hide)) != call.result:
            tx.calls.update(call, result=text)
    for attachment in tx.attachments.of(context.run.id):
        if not attachment.is_image and (text := _hidden(attachment.content, hide)) != attachment.content:
            tx.attachments.set_content(attachment.id, text)


def _hidden(text: str, hide: Callable[[Any], Any]) -> str:
    """JSON stays JSON, also where the secret is a number."""
    shown: str = hide(text)
    if shown != text and isinstance(value := parse_or_text(text), dict | list) and parse_or_text(shown) == shown:
        return as_text(hide(value))
    return shown


def _hide_in_step_records(tx: Transaction, run: Run, hide: Callable[[Any], Any]) -> None:
    records = list(enumerate(tx.step_records.of(run.id)))
    copies = [(at, one) for at, one in records if one.kind in ("items", "done", "error", "caught")]
    for (position, record), value in zip(copies, hide([one.value for _, one in copies]), strict=True):
        if record.kind in ("error", "caught"):
            value["state"] = record.value["state"]  # the daemon's own word
        if value != record.value:
            tx.step_records.update(run.id, position, replace(record, value=value))


def _unconfigured(call: Proposal | Inverse) -> DraftCall:
    """Leaves out values from the configuration: the run's definition already holds them."""
    configured = {name for name, source in call.sources.items() if source.kind == "config"}
    return DraftCall(call.tool, {name: one for name, one in call.arguments.items() if name not in configured})
