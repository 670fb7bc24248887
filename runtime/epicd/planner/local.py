"""The planner that runs on the embedded model."""

from collections.abc import Sequence
from dataclasses import replace

from epicd.domain.calls import Proposal
from epicd.domain.errors import InvalidError
from epicd.domain.models import Language, WordEmbedder
from epicd.domain.planning import Example, Match, Stop, Task
from epicd.domain.tools import Tool
from epicd.knowledge.excerpt import excerpt
from epicd.planner.asking import turns
from epicd.planner.deciding import Decider
from epicd.planner.doubts import doubt
from epicd.planner.shortlist import Shortlist
from epicd.planner.steps.dictation import dictated
from epicd.planner.steps.stepping import Stepper
from epicd.planner.text.reading import MAX_REQUEST
from epicd.planner.weights import Weights, fitted


class LocalPlanner:
    def __init__(self, language: Language, embedder: WordEmbedder, weights: Weights | None = None) -> None:
        self._language, self._embedder = language, embedder
        self._shortlist = Shortlist(embedder)
        self._decider = Decider(language, embedder, self._shortlist, weights or fitted())

    def index(self, tools: Sequence[Tool], examples: Sequence[Example] = ()) -> None:
        self._shortlist.index(tools, examples)

    def search(self, query: str, tools: Sequence[Tool], limit: int, examples: Sequence[Example] = ()) -> list[Match]:
        return self._shortlist.search(query, tools, limit, examples)

    def plan(self, task: Task) -> Proposal | Stop:
        if len(task.request) > MAX_REQUEST:
            raise InvalidError(f"the request is beyond the model's context: it has over {MAX_REQUEST} characters")
        # Evaluates nothing, but refuses a request beyond the context whether or not the model turns out to be needed.
        self._language.score(turns(task.request), [])
        if not any(letter.isalnum() for letter in task.request):
            return Stop("declined", "The request is empty.")
        if not task.tools:
            return Stop("done") if task.calls else Stop("declined", "There are no tools to call.")
        if isinstance(step := Stepper(task, self._decider).next(), Stop) or dictated(task):
            return step
        tool = next(one for one in task.tools if one.name == step.tool)
        return replace(step, doubt=doubt(step, tool, task))

    def excerpt(self, text: str, query: str, tokens: int) -> str:
        return excerpt(text, query, tokens, self._language.count_tokens, self._embedder)
