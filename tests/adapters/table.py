"""The table in docs/reference/adapters.md. `python -m tests.adapters.table` writes it from the adapters' files."""

import re

from tests.support.daemon import ROOT

from epicd.config.adapters import library

PAGE = ROOT / "docs/reference/adapters.md"
_HEAD = "| Adapter | Product | Reads | Writes | Written from | How it was checked |\n|---|---|---|---|---|---|\n"


def page():
    return re.sub(
        re.escape(_HEAD) + r"(\|.*\n)*", lambda _: _HEAD + "".join(map(_row, library.names())), PAGE.read_text()
    )


def _row(name):
    adapter = library.find(name, {})
    effects = [one.effect for one in adapter.operations.values()]
    sources = ", ".join(f"{one.name} `{one.revision}`" for one in adapter.sources)
    cells = (f"`{name}`", adapter.product, effects.count("read"), effects.count("write"), sources, adapter.checked)
    return "| " + " | ".join(" ".join(str(cell).split()).replace("|", r"\|") for cell in cells) + " |\n"


if __name__ == "__main__":
    PAGE.write_text(page())
