"""The settings that a child run inherits from its parent, besides the envelope."""

from dataclasses import dataclass

from epicd.config.documents.agent import Agent
from epicd.domain.calls import Call
from epicd.domain.tools import CallContext
from epicd.domain.values import Json

_BY_FALLING_DISCLOSURE = ("redacted", "pseudonymized", "summary")


@dataclass(frozen=True)
class Inheritance:
    agent: Agent  # the parent's agent, as stored with its run
    parent: CallContext

    def changes_to(self, own: Agent) -> Json:
        """Returns the settings of the child's agent that must be stricter for this run."""
        parent = self.agent
        mode = max(own.disclosure, parent.disclosure, key=_BY_FALLING_DISCLOSURE.index)
        changes: Json = {"disclosure": mode}
        if parent.disclosure == "summary":
            fields = own.summary_fields if own.disclosure == "summary" else parent.summary_fields
            changes["summary_fields"] = tuple(name for name in fields if name in parent.summary_fields)
            # A generator sees the request, so a request that may quote results is answered locally.
            generators = () if may_quote_results(self.parent.call) else own.generators
            text_only = tuple(one.model_copy(update={"images": False}) for one in generators)
            changes |= {"generator": text_only[0] if text_only else None, "fallbacks": text_only[1:]}
        if own.name == parent.name:
            changes["delegates"] = parent.delegates
        return {name: value for name, value in changes.items() if value != getattr(own, name)}


def may_quote_results(call: Call) -> bool:
    return any(source.kind in ("result", "model") for name, source in call.sources.items() if name != "agent")
