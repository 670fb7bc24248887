"""The services that the A2A server uses. This module loads without the SDK."""

from dataclasses import dataclass

from epicd.agent.context_loader import ContextLoader
from epicd.auth.refusals import RefusalLog
from epicd.planner.run_planner import RunPlanner
from epicd.runs.admission import Admission, ReserveSlot
from epicd.runs.journal import Journal
from epicd.runs.run_events import RunEvents
from epicd.runs.steering import Steering
from epicd.store.database import Store


@dataclass(frozen=True)
class A2aDeps:
    store: Store
    journal: Journal
    refusals: RefusalLog
    admission: Admission
    steering: Steering
    run_events: RunEvents
    planner: RunPlanner
    context_loader: ContextLoader
    queue_slot: ReserveSlot
