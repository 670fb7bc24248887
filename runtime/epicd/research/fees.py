"""Reserves a search's fee before the call is proposed, and refunds it if the call is never sent."""

from epicd.domain.errors import BudgetError
from epicd.domain.events import CallEnded, RunEnded
from epicd.domain.research import SearchPlace
from epicd.domain.runs import Run
from epicd.egress.budgets import Budgets
from epicd.research.searches import PlannedSearch
from epicd.research.state import ResearchState
from epicd.runs.journal import Journal
from epicd.store.database import Transaction


class SearchFees:
    def __init__(self, journal: Journal, budgets: Budgets) -> None:
        self._journal = journal
        self._budgets = budgets

    def reserve(self, tx: Transaction, state: ResearchState, search: PlannedSearch) -> list[str]:
        """Return a warning for each exceeded `warn` budget. On BudgetError, nothing has changed."""
        run, cost, limit = state.run, search.source.cost, state.max_cost
        if not cost or tx.usages.get(id_ := _usage_id(run, search.place)):
            return []
        if limit is not None and round(state.cost + cost, 9) > limit:
            raise BudgetError(
                f"the limit for this question is ${limit:.4f}, ${state.cost:.4f} is spent, and this costs ${cost:.4f}"
            )
        warnings = self._budgets.reserve_fee(tx, id_, _payer(tx, run), state.agent, search.source.tool, cost)
        for warning in warnings:
            self._journal.record(
                tx, "budget.exceeded", run, tool=search.source.tool, purpose="research", reason=warning
            )
        return [f"A budget is passed: {warning}." for warning in warnings]

    def settle(self, tx: Transaction, event: CallEnded) -> None:
        if search := event.call.place.search:
            usage = tx.usages.get(_usage_id(event.run, search))
            if usage and usage.state == "estimated":
                self._budgets.settle_fee(tx, usage, sent=event.call.attempts > 0)

    def release(self, tx: Transaction, event: RunEnded) -> None:
        """The run may have been cancelled between reserving a fee and proposing the call."""
        if (run := event.run).research:
            for usage in tx.usages.of(_payer(tx, run)):
                if usage.id.startswith(_prefix(run)) and usage.state == "estimated":
                    self._budgets.settle_fee(tx, usage, sent=False)


def _prefix(run: Run) -> str:
    return f"usage-{run.id}-"


def _usage_id(run: Run, search: SearchPlace) -> str:
    return f"{_prefix(run)}{search.source}:{search.side}"


def _payer(tx: Transaction, run: Run) -> str:
    """The run that requested the research. The fee also counts for every run and agent above it."""
    call = tx.calls.get(run.parent) if run.parent else None
    return call.run if call else run.id
