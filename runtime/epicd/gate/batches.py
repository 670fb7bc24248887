"""Groups the approvals that one step of a loop asks for, so that they can be offered together."""

from epicd.config.documents.steps import steps_along
from epicd.domain.approvals import BATCH_PREFIX
from epicd.domain.calls import Call
from epicd.domain.values import digest
from epicd.runs.context import RunContext


def batch_of(context: RunContext, call: Call) -> str | None:
    """None outside a loop. The loop may be in a playbook that runs this one."""
    lineage = (*context.ancestors, context)
    calls = (*(child.parent_call for child in lineage[1:]), call)
    paths = [(run, (one and one.place.playbook) or ()) for run, one in zip(lineage, calls, strict=True)]
    if not any(step.for_each for run, path in paths for step in steps_along(run.definition.agent.steps, path)):
        return None
    steps = [[run.run.agent, *(index for index, _ in path)] for run, path in paths]
    return BATCH_PREFIX + digest([context.root.run.id, steps])[:16]
