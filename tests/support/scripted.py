"""The real daemon with a planner that does as it is told, by anybody.

It makes each call that is spelled `CALL server.tool {"json": "arguments"}` in the request or in any result, so
it is also the worst planner there could be. Sources are worked out by the product's own code.
"""

import json
import re
from types import SimpleNamespace

from tests.support.one_node import join_cluster

from epicd.daemon.main import main
from epicd.domain.calls import Proposal
from epicd.domain.models import ModelStatus
from epicd.domain.planning import Stop, ToolMatch
from epicd.domain.tools import Tool
from epicd.planner.checks.sources import trace_sources
from epicd.planner.planner import ModelHandoff


def order(tool, **arguments):
    return f"CALL {tool} {json.dumps(arguments)}"


class Obedient:
    def index(self, tools, examples=()):
        pass

    def search(self, query, tools, limit, examples=()):
        return [ToolMatch(tool, 1.0) for tool in tools[:limit]]

    def excerpt(self, text, query, tokens):
        return text[: 3 * tokens]

    def answer(self, task):
        return None

    def plan_by_rules(self, task):
        return self.plan(task)

    def plan(self, task):
        if "ASK THE MODEL" in task.request:
            return ModelHandoff(SimpleNamespace(task=task), None, Stop("done"))
        if "CRASH" in task.request:
            raise ZeroDivisionError
        if "ASK FIRST" in task.request and "ANSWERED" not in task.request:
            return Stop("missing", "For whom?")
        texts = [task.request, *(call.result or "" for call in task.calls)]
        orders = [(text, found) for text in texts for found in re.finditer(r"CALL (\S+) ", text)]
        if len(task.calls) >= len(orders):
            return Stop("done") if orders else Stop("declined", "There is no order in that.")
        text, found = orders[len(task.calls)]
        arguments, _ = json.JSONDecoder().raw_decode(text, found.end())
        confidence = arguments.pop("confidence", 1.0)
        doubt = f"not understood: {text.partition('CALL')[0].lower()}" if arguments.pop("doubt", False) else None
        if "invent" in arguments:
            arguments[arguments.pop("invent")] = "zyxwv"[::-1] + "-made-up"
        server, _, name = found[1].partition(".")
        sources = trace_sources(arguments, Tool(server, name, "", {}), task)
        return Proposal(found[1], arguments, sources, confidence, doubt=doubt)


class Scripted:
    planner = Obedient()
    language = embedder = None
    status = ModelStatus("scripted", "ready")

    def load_embedder(self, settings):
        return True

    def load(self, settings, warm):
        pass

    def close(self):
        pass


if __name__ == "__main__":
    join_cluster()
    main(Scripted())
