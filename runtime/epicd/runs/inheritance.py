"""What a child run takes over from its parent, besides the envelope."""

from dataclasses import dataclass

from epicd.config.documents.agent import Agent
from epicd.domain.calls import Call
from epicd.domain.tools import CallContext
from epicd.domain.values import Json

_BY_FALLING_DISCLOSURE = ("redacted", "pseudonymized", "summary")


@dataclass(frozen=True)
class Inheritance:
    agent: Agent  # the parent's, as its run keeps it
    parent: CallContext

    def changes_to(self, own: Agent) -> Json:
        """The settings of the child's agent that have to be stricter for this run."""
        above = self.agent
        mode = max(own.disclosure, above.disclosure, key=_BY_FALLING_DISCLOSURE.index)
        changes: Json = {"disclosure": mode}
        if above.disclosure == "summary":
            fields = own.summary_fields if own.disclosure == "summary" else above.summary_fields
            changes["summary_fields"] = tuple(name for name in fields if name in above.summary_fields)
            # A generator is sent the request, so one that quotes results is answered locally.
            generators = () if may_quote_results(self.parent.call) else own.generators
            blind = tuple(one.model_copy(update={"images": False}) for one in generators)
            changes |= {"generator": blind[0] if blind else None, "fallbacks": blind[1:]}
        if own.name == above.name:
            changes["delegates"] = above.delegates
        return {name: value for name, value in changes.items() if value != getattr(own, name)}


def may_quote_results(call: Call) -> bool:
    return any(source.kind in ("result", "model") for name, source in call.sources.items() if name != "agent")
