"""The tables in docs/reference/adapters.md. `python -m tests.adapters.table` writes them from the adapters' files."""

import re

from tests.support.daemon import ROOT

from epicd.config.adapters import library

PAGE = ROOT / "docs/reference/adapters.md"
_HEAD = "| Adapter | Product | Reads | Writes | Written from | How it was checked |\n|---|---|---|---|---|---|\n"
_INVERSES = "| Adapter | Operation, and its inverse | Idempotent |\n|---|---|---|\n"


def page():
    return _with_table(_with_table(PAGE.read_text(), _HEAD, _row), _INVERSES, _inverses)


def _with_table(text, head, row):
    return re.sub(re.escape(head) + r"(\|.*\n)*", lambda _: head + "".join(map(row, library.names())), text)


def _inverses(name):
    operations, pairs = library.find(name, {}).operations, {}
    for key, undo in ((key, one.undo) for key, one in operations.items() if one.undo):
        is_mutual = undo.call in pairs and operations[undo.call].undo.call == key
        pairs |= {undo.call: f"`{undo.call}` ↔ `{key}`"} if is_mutual else {key: _one_way(key, undo)}
    repeatable = ", ".join(f"`{key}`" for key, one in operations.items() if one.idempotent)
    return f"| `{name}` | {'; '.join(pairs.values())} | {repeatable} |\n" if pairs else ""


def _one_way(key, undo):
    return f"`{key}` → `{undo.call}`{undo.summary.removeprefix(undo.call)}"


def _row(name):
    adapter = library.find(name, {})
    effects = [one.effect for one in adapter.operations.values()]
    sources = ", ".join(f"{one.name} `{one.revision}`" for one in adapter.sources)
    cells = (f"`{name}`", adapter.product, effects.count("read"), effects.count("write"), sources, adapter.checked)
    return "| " + " | ".join(" ".join(str(cell).split()).replace("|", r"\|") for cell in cells) + " |\n"


if __name__ == "__main__":
    PAGE.write_text(page())
