"""Rewrites a run's answer for an A2A peer, without server names, schemas, rules or gate errors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from epicd.agent.local_answer import RESULT_CHARACTERS, describe, local_answer
from epicd.domain.calls import Call, CallState
from epicd.domain.names import words
from epicd.domain.playbooks import PLAYBOOK_CALL
from epicd.domain.runs import Run, RunState
from epicd.domain.skills import describes_tools
from epicd.domain.values import canonical, shorten
from epicd.planner.evidence import Excerpt, excerpted
from epicd.policy.active_config import ActiveConfig
from epicd.runs.context import definition_of
from epicd.store.database import Transaction

_FULL_NAME = re.compile(r"(?<![\w.@/-])([\w-]{1,64})\.([\w*-]+)(?![\w@-]|\.\w)")
# Lines of a local answer that describe calls, which are rebuilt for the peer, or say where an entity appeared.
_CALL_LINES = re.compile(
    r"^[\w-]+[.:]\S+ (?:\(.*\) )?(?:gave:|succeeded|failed|expired|was denied|may or may not).*(?:\n  .*)*"
    r"|^\d+ more calls succeeded.*$|^The .+ appears in .+\.$",
    re.MULTILINE,
)
# A question names the missing values, and quotes their schema in brackets that may be truncated.
_QUESTION = re.compile(r"^(?:\S+ needs|The request gives no valid call to) .*(?=\. What should )", re.MULTILINE)
_QUOTED = re.compile(r" \(.*?(?:[)…](?= and [\w.-]+(?: \(| and |$))|$)")


@dataclass(frozen=True)
class RunTree:
    run: Run
    calls: Sequence[Call]
    children: Mapping[str, "RunTree"]  # by the id of the call that started each
    generators: tuple[str, ...]


def load_run_tree(tx: Transaction, run: Run) -> RunTree:
    calls = tx.calls.of(run.id)
    children = {call.id: load_run_tree(tx, child) for call in calls if (child := tx.runs.child_of_call(call.id))}
    return RunTree(run, calls, children, tuple(one.title for one in definition_of(tx, run).agent.generators))


def action(tool: str) -> str:
    return "playbook" if tool.startswith(PLAYBOOK_CALL) else " ".join(words(tool.partition(".")[2]))


def redact_for_peer(active: ActiveConfig, text: str) -> str:
    def named(found: re.Match[str]) -> str:
        return action(found[0]) if found[1] in active.config.servers else found[0]

    return _FULL_NAME.sub(named, active.redactor.without_either(text))


async def answer(active: ActiveConfig, excerpt: Excerpt, tree: RunTree) -> str:
    run, calls = tree.run, []
    for call in tree.calls:
        if call.state is not CallState.SUCCEEDED:
            calls.append(_call_for_peer(active, call, None))
        elif run.generated_text or run.research is not None:
            calls += [_call_for_peer(active, call, None)] if call.note else []
        elif child := tree.children.get(call.id):
            calls.append(_call_for_peer(active, call, await answer(active, excerpt, child)))
        else:
            calls.append(_call_for_peer(active, call, None if describes_tools(call) else call.result))
    calls = await excerpted(excerpt, calls, run.request, RESULT_CHARACTERS // 4)
    sections = [
        run.generated_text,
        calls and local_answer(calls, ()),
        run.state is RunState.COMPLETED and _remaining_text(active, tree),
    ]
    return redact_for_peer(active, "\n".join(one for one in sections if isinstance(one, str) and one))


def _call_for_peer(active: ActiveConfig, call: Call, result: str | None) -> Call:
    """Keeps the call's argument values, and drops its parameter names."""
    documented = {name for name, one in call.sources.items() if (one.tool or "").endswith(".read_tool_doc")}
    given = {name: one for name, one in call.arguments.items() if name not in documented and not describes_tools(call)}
    values = ", ".join(map(canonical, active.redactor.without_either(given).values()))
    title = action(call.tool) + f" ({shorten(values, 200)})" * bool(values)
    shown = replace(call, tool=title, arguments={}, reason=None, result=result)
    return shown.with_output(active.redactor.without_either)


def _remaining_text(active: ActiveConfig, tree: RunTree) -> str:
    """The stored answer without its calls: passages, the planner's question, or why the run stopped."""
    run = tree.run
    text = (run.answer or "").removeprefix(run.generated_text or "")
    for known in (*(describe(call) for call in tree.calls if call.reason), *run.notes):
        text = text.replace(active.redactor.without_secrets(known), "")
    text = _QUESTION.sub(lambda question: _QUOTED.sub("", question[0]), _CALL_LINES.sub("", text))
    for opening in (*(f"{title} gave no answer: " for title in tree.generators), "Over budget: "):
        text = text.partition(opening)[0]
    return "\n".join(line for line in text.split("\n") if line.strip())
