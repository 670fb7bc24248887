"""Ends a run, with its answer."""

import asyncio
from dataclasses import replace

from epicd.agent import citations, correlation, query_answer
from epicd.agent.answer_generator import AnswerGenerator, GeneratedAnswer
from epicd.agent.local_answer import RESULT_CHARACTERS, describe, local_answer, quotable
from epicd.agent.thinking import Thinking, as_models_see, excerpted
from epicd.domain.calls import CallState
from epicd.domain.planning import QueryAnswer, Stop
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

_ENTITIES_TOLD = 5


class Finisher:
    def __init__(
        self, store: Store, journal: Journal, current: CurrentConfig, wording: AnswerGenerator, planner: Thinking
    ) -> None:
        self._store = store
        self._journal = journal
        self._current = current
        self._generator = wording
        self._planner = planner

    async def finish(
        self, context: RunContext, state: RunState, *, error: str | None, note: str | None, asking: bool = False
    ) -> None:
        """`asking` says that the note is a question, which the thread's next turn may answer."""
        run, calls, redactor = context.run, context.calls, self._current().redactor
        agent = context.definition.agent
        worth_wording = state is not RunState.CANCELLED and (calls or not (error or asking))
        worded, entities = GeneratedAnswer(None, []), []
        if len(calls) > 1:
            entities = await asyncio.to_thread(correlation.correlate, [*map(as_models_see, calls)], redactor)
        queried = await self._query(context) if state is RunState.COMPLETED and not asking else None
        result = queried if isinstance(queried, QueryAnswer) else None
        if agent.generators and run.direct is None and worth_wording:
            figures = [query_answer.as_evidence(result, run.id)] if result else []
            worded = await self._generator.generate(
                replace(context, entities=entities, attachments=[*context.attachments, *figures])
            )
        note = None if result and not calls else note  # No tool was needed.
        passages = [] if state is RunState.CANCELLED else citations.passages_of(context)
        only_answers = state is RunState.COMPLETED and not (calls or agent.steps or result)
        memories = citations.quote_memories(context) if only_answers and not (note and run.envelope.scopes) else []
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
                citations.quote_passages(passages, brief=True)
                if agent.disclosure == "summary"
                else citations.list_sources(passages)
            )
            answer = "\n".join([worded.text, *undone, *notes, *cited])
        else:
            others = [call for call in calls if not (result and call.id == result.source.id)]
            whole = await asyncio.to_thread(quotable, others, redactor)
            cut = whole if run.direct else await excerpted(self._planner, whole, run.request, RESULT_CHARACTERS // 4)
            found = [
                *map(correlation.describe, entities[:_ENTITIES_TOLD]),
                *citations.quote_passages(passages, brief=bool(calls)),
                *memories,
            ]
            unsettled = [queried.message] if isinstance(queried, Stop) else question
            opening = query_answer.lines(result, redactor) if result else unsettled
            rest = [local_answer(cut, [*found, *notes])] if cut or found or notes or not opening else []
            answer = "\n".join([*opening, *rest])
        await self.end(run, state, answer=answer, error=error, worded=worded, asking=asking, result=result)

    async def _query(self, context: RunContext) -> QueryAnswer | Stop | None:
        run = context.run
        if run.direct or run.steering or context.definition.agent.steps or not (context.calls or context.background):
            return None
        calls, background = ([*map(as_models_see, some)] for some in (context.calls, context.background))
        return await self._planner.answer(context, run.input, calls, background)

    async def end(
        self,
        run: Run,
        state: RunState,
        *,
        answer: str,
        error: str | None,
        worded: GeneratedAnswer | None = None,
        asking: bool = False,
        result: QueryAnswer | None = None,
    ) -> None:
        texts = {"answer": answer, "error": error, "worded": worded and worded.text}
        changes = self._current().redactor.without_secrets(texts) | {
            "unsupported": worded.unsupported if worded else ()
        }

        def end(tx: Transaction) -> None:
            check_uninterrupted(tx, run)
            if result:
                counts: Json = {"rows": result.matched, "of": result.total}
                self._journal.record(tx, "run.queried", run, result=result.source.id, query=result.sql, **counts)
            if result and run.thread:
                tx.attachments.add(query_answer.for_next_turn(result, run.id))
            self._journal.set_state(tx, run, state, asking=asking, **changes)

        await self._store.transact(end)
