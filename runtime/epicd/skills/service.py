"""A run's skills: the one chosen at its start, those that it loads, and the tools that they allow."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from epicd.agent.context_loader import ContextItem, ContextLoader
from epicd.config.documents.agent import Agent
from epicd.config.skills import SkillFile
from epicd.domain.calls import Call, Trust
from epicd.domain.errors import ConflictError
from epicd.domain.runs import Run
from epicd.domain.skills import Skill, forbidding_skill
from epicd.domain.threads import SKILL
from epicd.domain.tools import Tool
from epicd.gate.catalog import Catalog
from epicd.planner.skills.routing import SkillChoice
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import RunContext, definition_of, load_context
from epicd.runs.journal import Journal
from epicd.store.database import Store, Transaction

MAX_LOADED = 5
Route = Callable[[Agent, tuple[str, ...], str], Awaitable[SkillChoice]]


@dataclass(frozen=True)
class SkillService:
    store: Store
    journal: Journal
    current: CurrentConfig
    catalog: Catalog
    loader: ContextLoader
    route: Route

    async def context_for(self, context: RunContext) -> list[ContextItem]:
        run, agent = context.run, context.definition.agent
        if context.skills:  # the A2A peer named a skill
            return []
        if run.research is not None or not run.input.strip() or not self.current().config.skills_of(agent):
            return []
        asked = context.unanswered if len(run.input.split()) == 1 else []  # a one-word reply supplies a missing value
        skill = (await self.route(agent, run.envelope.scopes, " ".join([*asked, run.input]))).skill
        return [_context_item(skill)] if skill else []

    async def load(self, run: Run, skill: Skill) -> None:
        attachment = self.loader.attachment(run.id, _context_item(skill))

        def add(tx: Transaction) -> None:
            loaded = [one.name for one in tx.attachments.of(run.id) if one.media_type == SKILL]
            if skill.name in loaded:
                return
            if len(loaded) >= MAX_LOADED:
                raise ConflictError(f"a run may have {MAX_LOADED} skills")
            tx.attachments.add(attachment)
            hash_ = sha256(attachment.content.encode()).hexdigest()
            self.journal.record(tx, "skill.loaded", run, name=skill.name, sha256=hash_)

        await self.store.transact(add, run=run.id)

    async def skills(self, run: Run) -> dict[str, SkillFile]:
        definition = await self.store.read(lambda tx: definition_of(tx, run))
        return self.current().config.skills_of(definition.agent)

    async def tools(self, run: Run) -> Sequence[Tool]:
        limits = (await self._context(run)).limiting_skills
        return [one for one in self.catalog.granted(run.envelope.scopes) if not forbidding_skill(limits, one.name)]

    async def scopes(self, run: Run) -> tuple[str, ...]:
        """Under a skill, lists tools by name: the intersection of two sets of globs is not always a glob."""
        narrowed = (await self._context(run)).limiting_skills
        return tuple(one.name for one in await self.tools(run)) if narrowed else run.envelope.scopes

    async def results(self, run: Run) -> Sequence[Call]:
        context = await self._context(run)
        return [*context.background, *context.calls]

    async def _context(self, run: Run) -> RunContext:
        return await self.store.read(lambda tx: load_context(tx, run))


def _context_item(skill: Skill) -> ContextItem:
    return ContextItem(SKILL, skill.name, vars(skill), Trust.INTERNAL)
