"""Ends a run, with its answer."""

import asyncio
from dataclasses import replace

from epicd.agent import citations, computed, correlation
from epicd.agent.answer import RESULT_CHARACTERS, describe, local_answer, quotable
from epicd.agent.thinking import Thinking, as_models_see, excerpted
from epicd.agent.wording import Worded, Wording
from epicd.domain.calls import CallState
from epicd.domain.planning import Computed, Stop
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json
from epicd.gate.journal import Journal
from epicd.gate.standing import Standing, check_undisturbed
from epicd.policy.regime import Current
from epicd.store.database import Store, Transaction

_ENTITIES_TOLD = 5


class Finisher:
    def __init__(self, store: Store, journal: Journal, current: Current, wording: Wording, thinking: Thinking) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._wording = wording
        self._thinking = thinking

    async def finish(
        self, standing: Standing, state: RunState, *, error: str | None, note: str | None, asking: bool = False
    ) -> None:
        """`asking` says that the note is a question, which the thread's next turn may answer."""
        run, calls, redactor = standing.run, standing.calls, self._current().redactor
        agent = standing.definition.agent
        worth_wording = state is not RunState.CANCELLED and (calls or not (error or asking))
        worded, entities = Worded(None, []), []
        if len(calls) > 1:
            entities = await asyncio.to_thread(correlation.correlate, [*map(as_models_see, calls)], redactor)
        queried = await self._query(standing) if state is RunState.COMPLETED and not asking else None
        result = queried if isinstance(queried, Computed) else None
        if agent.generators and run.direct is None and worth_wording:
            figures = [computed.as_evidence(result, run.id)] if result else []
            worded = await self._wording.word(
                replace(standing, entities=entities, attachments=[*standing.attachments, *figures])
            )
        note = None if result and not calls else note  # No tool was needed.
        passages = [] if state is RunState.CANCELLED else citations.passages_of(standing)
        only_answers = state is RunState.COMPLETED and not (calls or agent.steps or result)
        memories = citations.remembered(standing) if only_answers and not (note and run.envelope.scopes) else []
        if only_answers and (agent.knowledge or memories) and not run.envelope.scopes:
            # That it has no tools is no news, of an agent that is there to answer from what it knows.
            known = passages or memories or worded.text
            note = None if known else "Nothing in its knowledge bears on that, and it has no tools."
        question = [note] if asking and note and worded.text is None else []
        notes = [*run.notes, *filter(None, [None if question else note]), *worded.notes]
        if worded.text is not None:
            # Whatever the generator says, what did not happen is stated by us.
            undone = [describe(call) for call in calls if call.state is not CallState.SUCCEEDED]
            # A generator that is given only summaries has not read the passages.
            cited = (
                citations.quoted(passages, brief=True) if agent.disclosure == "summary" else citations.listed(passages)
            )
            answer = "\n".join([worded.text, *undone, *notes, *cited])
        else:
            others = [call for call in calls if not (result and call.id == result.source.id)]
            whole = await asyncio.to_thread(quotable, others, redactor)
            cut = whole if run.direct else await excerpted(self._thinking, whole, run.request, RESULT_CHARACTERS // 4)
            found = [
                *map(correlation.describe, entities[:_ENTITIES_TOLD]),
                *citations.quoted(passages, brief=bool(calls)),
                *memories,
            ]
            unsettled = [queried.message] if isinstance(queried, Stop) else question
            opening = computed.lines(result, redactor) if result else unsettled
            rest = [local_answer(cut, [*found, *notes])] if cut or found or notes or not opening else []
            answer = "\n".join([*opening, *rest])
        await self.end(run, state, answer=answer, error=error, worded=worded, asking=asking, result=result)

    async def _query(self, standing: Standing) -> Computed | Stop | None:
        run = standing.run
        if run.direct or run.steering or standing.definition.agent.steps or not (standing.calls or standing.background):
            return None
        calls, background = ([*map(as_models_see, some)] for some in (standing.calls, standing.background))
        return await self._thinking.answer(standing, run.input, calls, background)

    async def end(
        self,
        run: Run,
        state: RunState,
        *,
        answer: str,
        error: str | None,
        worded: Worded | None = None,
        asking: bool = False,
        result: Computed | None = None,
    ) -> None:
        texts = {"answer": answer, "error": error, "worded": worded and worded.text}
        changes = self._current().redactor.without_secrets(texts) | {
            "unsupported": worded.unsupported if worded else ()
        }

        def end(tx: Transaction) -> None:
            check_undisturbed(tx, run)
            if result:
                counts: Json = {"rows": result.matched, "of": result.total}
                self._journal.record(tx, "run.queried", run, result=result.source.id, query=result.sql, **counts)
            if result and run.thread:
                tx.attachments.add(computed.for_next_turn(result, run.id))
            self._journal.move(tx, run, state, asking=asking, **changes)

        await self._store.transact(end)
