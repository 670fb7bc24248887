"""Token and cost budgets.

A request's maximum cost is reserved before it is sent, in the same transaction as the check, so concurrent runs cannot
exceed a limit together.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from epicd.config.documents.agent import Agent
from epicd.config.documents.providers import Budget, Provider
from epicd.domain import times
from epicd.domain.chat import TokenCounts
from epicd.domain.cloud import Usage
from epicd.domain.errors import BudgetError
from epicd.domain.names import new_id
from epicd.policy import prices
from epicd.policy.active_config import CurrentConfig
from epicd.runs.context import definition_of
from epicd.store.cloud import Unit
from epicd.store.database import Transaction


@dataclass(frozen=True)
class _Limit:
    title: str
    unit: Unit
    cap: float
    spent: float
    aborts: bool
    daily: bool

    def objection(self, model: str, wanted: float | None, *, for_host: bool) -> str | None:
        if wanted is None:
            return f"{model} has no price, so {self.title} cannot be kept; give it one under prices"
        if not wanted or round(self.spent + wanted, 9) <= self.cap:
            return None
        if self.daily and not for_host:
            return f"{self.title} does not allow this"  # the total would reveal other tenants' spending
        show = "${:.4f}".format if self.unit == "dollars" else "{:,.0f} tokens".format
        return f"{self.title} is {show(self.cap)}, {show(self.spent)} is spent, and this could cost {show(wanted)}"


class Budgets:
    def __init__(self, current: CurrentConfig, on_usage: Callable[[Usage], None]) -> None:
        self._current = current
        self._on_usage = on_usage

    def cost(self, provider: Provider, tokens: TokenCounts, share: float = 1) -> float | None:
        cost = prices.cost(prices.price_of(provider, self._current().config.runtime.prices), tokens)
        return cost and cost * share

    def reserve(
        self,
        tx: Transaction,
        subject: str,
        agent: Agent | None,
        provider: Provider,
        max_tokens: TokenCounts,
        share: float = 1,
    ) -> tuple[Usage, list[str]]:
        """Returns the reservation, and a warning for each `warn` budget exceeded. Raises BudgetError for `abort`."""
        cost = self.cost(provider, max_tokens, share)
        warnings = self._check(tx, subject, agent, provider.title, cost, max_tokens.input + max_tokens.output)
        usage = Usage(
            id=new_id("usage"),
            run=subject,
            agent=agent.name if agent else "",
            provider=provider.provider,
            model=provider.model,
            input=max_tokens.input,
            output=max_tokens.output,
            cost=cost,
            state="estimated",
            created_at=times.now(),
        )
        return tx.usages.add(usage), warnings

    def settle(
        self, tx: Transaction, usage: Usage, provider: Provider, tokens: TokenCounts | None, share: float = 1
    ) -> Usage:
        """Replaces the reservation with the actual usage. If the provider reported none, the reservation stands."""
        if tokens is not None:
            counts = {"input": tokens.input, "output": tokens.output, "cached": tokens.cache_read}
            cost = self.cost(provider, tokens, share) if tokens != TokenCounts() else 0
            usage = tx.usages.update(usage, **counts, cost=cost, state="final", ended_at=times.now())
        self._on_usage(usage)
        return usage

    def reserve_fee(self, tx: Transaction, id_: str, run: str, agent: Agent, tool: str, cost: float) -> list[str]:
        """As `reserve`, for one call of a research source."""
        warnings = self._check(tx, run, agent, tool, cost, 0)
        usage = Usage(
            id=id_,
            run=run,
            agent=agent.name,
            provider="research",
            model=tool,
            cost=cost,
            state="estimated",
            created_at=times.now(),
        )
        tx.usages.add(usage)
        return warnings

    def settle_fee(self, tx: Transaction, usage: Usage, *, sent: bool) -> None:
        if sent:
            self._on_usage(tx.usages.update(usage, state="final", ended_at=times.now()))
        else:
            tx.usages.remove(usage.id)

    def record_local_tokens(self, tx: Transaction, run: str, agent: str, tokens: int) -> None:
        orchestrator = self._current().config.runtime.orchestrator
        usage = Usage(
            id=new_id("usage"),
            run=run,
            agent=agent,
            provider=orchestrator.provider,
            model=orchestrator.model,
            kept_local=tokens,
            cost=0,
            created_at=times.now(),
        )
        self._on_usage(tx.usages.add(usage))

    def is_running_low(self, tx: Transaction, agent: Agent) -> bool:
        """Whether a daily budget is down to its reserve: 10% to 30% of it, depending on strictness."""
        reserve = 0.1 + 0.2 * self._current().config.runtime.strictness
        return any(one.daily and one.spent > one.cap * (1 - reserve) for one in self._limits(tx, "", agent))

    def _check(
        self, tx: Transaction, subject: str, agent: Agent | None, model: str, cost: float | None, tokens: int
    ) -> list[str]:
        # Without a run, as for a plan or a search, assume that a tenant may read the message.
        run, warnings = tx.runs.get(subject), []
        for_host = run is not None and not run.caller.tenant
        for limit in self._limits(tx, subject, agent):
            if problem := limit.objection(model, cost if limit.unit == "dollars" else tokens, for_host=for_host):
                if limit.aborts:
                    raise BudgetError(problem)
                warnings.append(problem)
        return warnings

    def _limits(self, tx: Transaction, subject: str, agent: Agent | None) -> Iterator[_Limit]:
        """Uses the current configuration's budgets. A child run must also stay within its ancestors' budgets."""
        config, run = self._current().config, tx.runs.get(subject)
        lineage = [*tx.runs.ancestors(run), run] if run else []
        for one in lineage:
            if (cap := one.envelope.max_cost) is not None:
                spent = tx.usages.spent("dollars", run=one.id)
                yield _Limit("the job's limit on cost", "dollars", cap, spent, aborts=True, daily=False)
        yield from _limits_of(tx, None, config.runtime.budget, lineage[0].id if lineage else subject)
        payers = {agent.name: (agent, subject)} if agent else {}
        for one in reversed(lineage):  # so that each agent is charged to its topmost run
            stored = agent if agent and agent.name == one.agent else definition_of(tx, one).agent
            payers[one.agent] = (stored, one.id)
        for name, (stored, payer) in payers.items():
            yield from _limits_of(tx, name, config.agents.get(name, stored).budget, payer)


def _limits_of(tx: Transaction, agent: str | None, budget: Budget | None, subject: str) -> Iterator[_Limit]:
    if budget is None:
        return
    whose, aborts = f'of the agent "{agent}"' if agent else "of the daemon", budget.action == "abort"
    amounts: dict[Unit, tuple[float | None, float | None]] = {
        "dollars": (budget.run, budget.day),
        "tokens": (budget.run_tokens, budget.day_tokens),
    }
    for unit, (per_run, per_day) in amounts.items():
        if per_run is not None:
            spent = tx.usages.spent(unit, run=subject) if subject else 0
            yield _Limit(f"the run budget {whose}", unit, per_run, spent, aborts, daily=False)
        if per_day is not None:
            tx.lock("daily budgets")
            spent = tx.usages.spent(unit, since=times.now()[:10], agent=agent)
            yield _Limit(f"the daily budget {whose}", unit, per_day, spent, aborts, daily=True)
