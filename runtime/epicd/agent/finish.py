"""Ends a run, with its answer."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from epicd.agent import citations, correlation, query_answer
from epicd.agent.answer_generator import AnswerGenerator, GeneratedAnswer
from epicd.agent.local_answer import RESULT_CHARACTERS, describe, describe_notes, local_answer, quotable
from epicd.agent.steps import Finish, outcome_of
from epicd.domain.calls import Call, CallState, not_done, output_characters
from epicd.domain.offloading import off_loop_if_large
from epicd.domain.planning import QueryAnswer, Stop
from epicd.domain.runs import Run, RunState
from epicd.domain.values import Json, shorten
from epicd.planner.evidence import as_models_see, excerpted
from epicd.planner.run_planner import RunPlanner
from epicd.policy.active_config import CurrentConfig
from epicd.runs.closing import RunCloser, unused_passwords
from epicd.runs.context import RunContext, check_uninterrupted
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

_MAX_ENTITIES = 5
_MAX_CORRELATED = 1000  # calls
_MAX_UNDONE = 50


@dataclass(frozen=True)
class _Answer:
    text: str
    generated: GeneratedAnswer | None = None
    result: QueryAnswer | None = None


@dataclass(frozen=True)
class Finisher:
    store: Store
    journal: Journal
    current: CurrentConfig
    generator: AnswerGenerator
    planner: RunPlanner
    closer: RunCloser

    async def finish(self, context: RunContext, step: Finish) -> None:
        answer = await self._answer(context, step) if step.answer is None else _Answer(step.answer)
        run, generated, result = context.run, answer.generated, answer.result
        texts = {
            "undone": _undone(context, step),
            "answer": answer.text,
            "error": step.error,
            "refusal": step.refusal,
            "output": step.output,
            "generated_text": generated and generated.text,
        }
        changes = self.current().redactor.without_secrets(texts)
        changes |= {
            "undone": tuple(changes["undone"]),
            "asking": step.asking,
            "unsupported": generated.unsupported if generated else (),
        }
        unused = unused_passwords(context)

        def end(tx: Transaction) -> bool:
            check_uninterrupted(tx, run)
            if result:
                counts: Json = {"rows": result.matched, "of": result.total}
                self.journal.record(tx, "run.queried", run, result=result.source.id, query=result.sql, **counts)
            if result and run.thread:
                tx.attachments.add(query_answer.for_next_turn(result, run.id))
            return self.closer.close(tx, context, step.state, changes, unused)

        if await self.store.transact(end, run=run.id):
            self.store.erase_old_versions()

    async def _answer(self, context: RunContext, step: Finish) -> _Answer:
        run, calls, agent, redactor = context.run, context.calls, context.definition.agent, self.current().redactor
        is_completed, is_cancelled = step.state is RunState.COMPLETED, step.state is RunState.CANCELLED
        entities = []
        if 1 < len(calls) <= _MAX_CORRELATED:
            entities = await asyncio.to_thread(correlation.correlate, [*map(as_models_see, calls)], redactor)
        queried = await self._query(context) if is_completed and not step.asking else None
        result = queried if isinstance(queried, QueryAnswer) else None
        generated = GeneratedAnswer(None, [])
        has_findings = not is_cancelled and (calls or not (step.error or step.asking))
        if agent.generators and run.driver != "direct" and has_findings:
            attachments = [*context.attachments, *([query_answer.as_evidence(result, run.id)] if result else [])]
            generated = await self.generator.generate(replace(context, entities=entities, attachments=attachments))

        note = None if result and not calls else step.note  # A query answered, so "no tool fits" does not apply.
        passages = [] if is_cancelled else citations.passages_of(context)
        only_answers = is_completed and not (calls or agent.steps or result)
        memories = citations.quote_memories(context) if only_answers and not (note and run.envelope.scopes) else []
        if only_answers and (agent.knowledge or memories) and not run.envelope.scopes:
            # This agent has no tools by design, so mention that only if its knowledge has nothing either.
            knows = passages or memories or generated.text
            note = None if knows else "Nothing in its knowledge matches that, and it has no tools."
        question = [note] if step.asking and note and generated.text is None else []
        notes = [*run.notes, *filter(None, [None if question else note]), *generated.notes]
        noted = [one for one in calls if one.note and (generated.text or (result and one.id == result.source.id))]
        remarks = describe_notes(await self._quotable(noted))
        if generated.text is not None:
            return _Answer(_with_facts(generated.text, context, [*remarks, *notes], passages), generated, result)

        questions = [queried.message] if isinstance(queried, Stop) else question
        opening = query_answer.lines(result, redactor) if result else questions
        shown = await self._excerpts(run, [call for call in calls if not (result and call.id == result.source.id)])
        found = [*map(correlation.describe, entities[:_MAX_ENTITIES])]
        found += [*citations.quote_passages(passages, brief=bool(calls)), *memories, *notes]
        rest = [local_answer(shown, found)] if shown or found or not opening else []
        return _Answer("\n".join([*opening, *remarks, *rest]), generated, result)

    async def _query(self, context: RunContext) -> QueryAnswer | Stop | None:
        run = context.run
        if run.driver != "planner" or run.steering or not (context.calls or context.background):
            return None
        calls, background = ([*map(as_models_see, some)] for some in (context.calls, context.background))
        return await self.planner.answer(context, run.input, calls, background)

    async def _quotable(self, calls: Sequence[Call]) -> list[Call]:
        return await off_loop_if_large(output_characters(calls), quotable, calls, self.current().redactor)

    async def _excerpts(self, run: Run, calls: Sequence[Call]) -> list[Call]:
        whole = await self._quotable(calls)
        if run.driver == "direct":  # A direct call has no request to choose an excerpt by.
            return whole
        return await excerpted(self.planner.excerpt, whole, run.request, RESULT_CHARACTERS // 4)


def _undone(context: RunContext, step: Finish) -> list[str]:
    left = not_done(context.calls)
    lines = [shorten(f"call {call.position + 1}, {call.tool}, {outcome_of(call)}", 300) for call in left[:_MAX_UNDONE]]
    lines += [f"{len(left) - _MAX_UNDONE} more calls"] if len(left) > _MAX_UNDONE else []
    lines += [shorten(message, 300) for message in step.passed_over[:_MAX_UNDONE]]
    lines += [f"{len(step.passed_over) - _MAX_UNDONE} more steps"] if len(step.passed_over) > _MAX_UNDONE else []
    return [*lines, *(f"not reached: {work}" for work in step.unreached)]


def _with_facts(text: str, context: RunContext, notes: Sequence[str], passages: Sequence[Json]) -> str:
    """Whatever a generator wrote, the daemon itself states which calls did not succeed, and cites the sources."""
    undone = [describe(call) for call in context.calls if call.state is not CallState.SUCCEEDED]
    was_not_shown = context.definition.agent.disclosure == "summary"  # so the best passage is quoted instead
    cited = citations.quote_passages(passages, brief=True) if was_not_shown else citations.list_sources(passages)
    return "\n".join([text, *undone, *notes, *cited])
