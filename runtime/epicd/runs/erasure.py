"""Replaces secrets with stand-ins in the rows that were stored before the secrets were known."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from epicd.domain.calls import OPEN_STATES, Call, Inverse, Proposal, secret_origins
from epicd.domain.playbooks import StepRecord
from epicd.domain.runs import Run
from epicd.domain.text import STAND_IN
from epicd.domain.values import Json, changed
from epicd.policy.known_secrets import StandIns
from epicd.policy.password_requests import without_quoted
from epicd.policy.secret_names import is_common, is_word
from epicd.runs.context import RunContext
from epicd.runs.seals import Seals
from epicd.store.database import Transaction

_C = TypeVar("_C", Call, Proposal)
_TEXTS_OF_A_RUN = ("notes", "answer", "generated_text", "unsupported", "output", "refusal", "error", "undone")
_COMPUTED = ("output", "error")  # by a playbook's expressions, which read the real values
_QUOTING = ("notes", "answer", "refusal", "error", "undone")  # these may hold the planner's doubts


@dataclass
class Eraser:
    """One pass, within one transaction. Erasing is final, so it spares the rows where a secret may be by chance."""

    tx: Transaction
    seals: Seals
    secrets: StandIns
    origins: Collection[str] = ()  # the calls whose results gave a secret to a call that is not stored yet
    has_erased: bool = False

    @cached_property
    def _uncommon(self) -> StandIns:
        return self.secrets.without(is_common)

    def from_family(self, context: RunContext, *, with_descendants: bool) -> Run:
        """Rewrites the run, the caller's earlier turns and the ended runs under them, and tells the run's parent."""
        tx, run = self.tx, self.tx.runs.get(context.run.id) or context.run
        turns = [
            turn for turn in context.recent if (turn.run.thread, turn.run.caller.uid) == (run.thread, run.caller.uid)
        ]
        ids = [turn.run.id for turn in turns]
        tx.lock(*ids)
        unanswered = context.recent[len(context.recent) - len(context.unanswered) :]
        asked = [turn.run.id for turn in unanswered if turn.run.id in ids]  # their requests are a part of this one
        earlier = [id_ for id_ in ids if id_ not in asked]
        below = self._descendants([run.id]) if with_descendants else []
        earlier += self._descendants(earlier) if with_descendants and earlier else []
        self._from_ended(asked, self.secrets)
        self._from_ended(below, self._uncommon)
        if earlier:
            self._from_ended(earlier, self.secrets.without(is_word))
        hand_to_parent(tx, self.seals, run, self.secrets.originals)
        return self.from_run(run)

    def from_run(self, run: Run) -> Run:
        """`run` is its row as it is now."""
        hide, in_document, tx = self.secrets.hide, self.secrets.hide_in_document, self.tx
        request: Json = {
            "input": hide(run.input),
            "direct": run.direct and run.direct | {"arguments": hide(run.direct["arguments"])},
            "steering": tuple(replace(one, text=hide(one.text)) for one in run.steering),
        }
        if not self.seals.is_intact(run):  # never reseal a row that was tampered with
            request = {}
        shown = changed(run, **request)
        texts = self.in_texts(shown, {key: getattr(run, key) for key in _TEXTS_OF_A_RUN})
        changes = self._differing(run, request | texts)
        if changes.keys() & request.keys():
            changes["envelope"] = changed(run.envelope, seal=self.seals.of_run(shown))
        calls, quoted = tx.calls.of(run.id), self._in_request(shown)
        origins = {*self.origins, *(id_ for call in calls for id_ in secret_origins(call.arguments, call.sources))}
        for call in calls:
            self._from_call(call, self.secrets if call.id in origins else self._uncommon, quoted)
        for one in tx.attachments.of(run.id):
            if not one.is_image and self._differing(one, {"content": (text := in_document(one.content))}):
                tx.attachments.set_content(one.id, text)
        for prompt in tx.disclosures.of(run.id):
            if self._differing(prompt, {"body": (text := self._uncommon.hide_in_document(prompt.body))}):
                tx.disclosures.set_body(prompt.id, text)
        for position, record in enumerate(tx.step_records.of(run.id) if run.driver == "playbook" else ()):
            if self._differing(record, vars(hidden := record_with_stand_ins(record, self.secrets))):
                tx.step_records.update(run.id, position, hidden)
        return tx.runs.update(run, **changes) if changes else run

    def in_texts(self, run: Run, texts: Json) -> Json:
        """Hides the secrets in these fields of the run, whose request must have its stand-ins already."""
        quoted = self._in_request(run)
        shown = {key: (self.secrets if key in _COMPUTED else self._uncommon).hide(one) for key, one in texts.items()}
        for key in shown.keys() & _QUOTING:
            if isinstance(text := shown[key], tuple):
                shown[key] = tuple(without_quoted(one, quoted) for one in text)
            elif text:
                shown[key] = without_quoted(text, quoted)
        return shown

    def _in_request(self, run: Run) -> Collection[object]:
        return self._uncommon.used_in(run.request).values()

    def _descendants(self, ids: list[str]) -> list[str]:
        return [id_ for id_, _, _ in self.tx.runs.ancestry.descendants(ids)]

    def _from_ended(self, ids: list[str], secrets: StandIns) -> None:
        eraser = Eraser(self.tx, self.seals, secrets)
        for run in map(self.tx.runs.get, ids if secrets else ()):
            if run and run.state.ended:
                eraser.from_run(run)
        self.has_erased |= eraser.has_erased

    def _from_call(self, call: Call, in_result: StandIns, quoted: Collection[object]) -> None:
        """An open call keeps its arguments, since they may be sealed to an approval, or be sent again."""
        secrets, shown = self._uncommon, call.with_output(in_result.hide_in_document)
        if call.state not in OPEN_STATES:
            shown = with_stand_ins(shown, secrets)
            preview = call.preview and replace(call.preview, diff=secrets.hide(call.preview.diff))
            doubt, reason = (text and without_quoted(text, quoted) for text in (shown.doubt, secrets.hide(call.reason)))
            shown = replace(shown, preview=preview, doubt=doubt, reason=reason)
        if changes := self._differing(call, vars(shown)):
            self.tx.calls.update(call, **changes)
        if "undo" in changes and (undo := self.tx.undos.of_call(call.id)) and undo.seal == self.seals.of_undo(undo):
            inverse = _inverse(undo.inverse, secrets)
            needed = self.seals.decrypt_or_empty(undo.withheld) | secrets.used_in(inverse.arguments)
            self.tx.undos.update(
                undo,
                inverse=inverse,
                seal=self.seals.of_undo(replace(undo, inverse=inverse)),
                withheld=self.seals.encrypt(needed) if undo.state.is_open else None,
            )

    def _differing(self, row: object, fields: Json) -> Json:
        changes = {key: value for key, value in fields.items() if value != getattr(row, key)}
        self.has_erased |= bool(changes)
        return changes


def hand_to_parent(tx: Transaction, seals: Seals, child: Run, secrets: Json) -> None:
    """Adds the secrets to the call that started the child. The parent then erases them from its own rows."""
    if secrets and child.parent and (call := tx.calls.get(child.parent)) and call.state in OPEN_STATES:
        has = {*STAND_IN.findall(str(call.arguments)), *(withheld := seals.decrypt_or_empty(call.withheld))}
        if new := {name: one for name, one in secrets.items() if name not in has}:
            tx.calls.update(call, withheld=seals.encrypt(withheld | new))


def with_stand_ins(call: _C, secrets: StandIns) -> _C:
    hide = secrets.hide
    return replace(
        call,
        arguments=hide(call.arguments),
        sources={name: replace(one, detail=hide(one.detail)) for name, one in call.sources.items()},
        undo=call.undo and _inverse(call.undo, secrets),
        doubt=hide(call.doubt),
        opaque=hide(call.opaque),
        following=call.following
        and tuple(replace(one, arguments=hide(one.arguments), opaque=hide(one.opaque)) for one in call.following),
    )


def record_with_stand_ins(record: StepRecord, secrets: StandIns) -> StepRecord:
    if record.kind in ("items", "done"):
        return replace(record, value=secrets.hide(record.value, keys=True))
    if record.kind in ("error", "caught"):
        return replace(record, value=secrets.hide(record.value) | {"state": record.value["state"]})
    return record


def arguments_of(call: Call | Proposal) -> Iterator[Json]:
    """Those of the call, of its undo, and of the calls that are planned to follow it."""
    return (one.arguments for one in (call, call.undo, *(call.following or ())) if one)


def _inverse(inverse: Inverse, secrets: StandIns) -> Inverse:
    return replace(inverse, arguments=secrets.hide(inverse.arguments), command_line=secrets.hide(inverse.command_line))
