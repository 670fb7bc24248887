"""How often the requested section ranks first, through a real daemon. See docs/design/knowledge-search.md."""

import argparse
import hashlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.knowledge.runbooks import base, search
from tests.support.daemon import Daemon
from tests.support.documents import agent, policy

from epicd.config.documents.providers import SMALL_MODEL

# For each kind of section, its headings and its questions. Pages are read here without the daemon's own parser.
KINDS = {
    "remedy": (
        "(mitigations?|remediations?|resolutions?|fix|solutions?|recovery)",
        ["How do I fix {}?", "{} is firing, what should I do?"],
    ),
    "meaning": ("(meaning|overview|description)", ["What does {} mean?"]),
    "impact": ("impact", ["What is the impact of {}?"]),
    "diagnosis": ("(diagnosis|troubleshooting|investigation)", ["How do I diagnose {}?"]),
}
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n(.*?)\n\1\n", re.S)
_HEADING = re.compile(r"^```.*?^```|^(#{1,6}) +([^\n]*)", re.S | re.M)
_TAIL = r"( \w+)?:?( \{#.*\})?"  # as in `Solutions list {#solutions}`
HOUR = 3600


@dataclass(frozen=True)
class Page:
    source: str
    title: str
    front_matter: str
    headings: dict[str, list[str]]  # headings of non-empty sections, by kind


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of Markdown runbooks; all are indexed")
    parser.add_argument("--part", choices=("report", "tuning", "all"), default="report", help="the pages to ask about")
    parser.add_argument("--misses", action="store_true", help="print each question that missed")
    given = parser.parse_args()
    folder = given.folder.resolve()
    asked = [page for page in pages(folder) if given.part in ("all", part_of(page))]
    if not asked:
        parser.error(f"{folder} has no Markdown page with a title and a known section in that part")
    with tempfile.TemporaryDirectory() as scratch, Daemon(scratch, env={"EPICD_MODEL": SMALL_MODEL}) as d:
        d.write(base(paths=[str(folder)]), agent(tools=[], knowledge="runbooks"), policy()).start(seconds=HOUR)
        print("| Question | Pages | Page first | Section first | Quoted first | Quoted | Front matter first |")
        for kind, (_, questions) in KINDS.items():
            having = [page for page in asked if page.headings[kind]]
            for question in questions if having else ():
                rows = [outcome(d, page, kind, question, misses=given.misses) for page in having]
                cells = [f"{100 * sum(column) / len(rows):.1f}%" for column in zip(*rows, strict=True)]
                print(f"| {question.format('X')} | {len(rows)} | {' | '.join(cells)} |", flush=True)


def outcome(d: Daemon, page: Page, kind: str, question: str, *, misses: bool) -> list[bool]:
    def is_wanted(source: str, section: str) -> bool:
        return source.endswith(page.source) and any(one in section.split(" > ") for one in page.headings[kind])

    query = question.format(page.title)
    first = [*search(d, query), {"source": "", "section": "", "text": ""}][0]
    quoted = [is_wanted(*cited) for cited in re.findall(r"^From (.+?) ?(?:\((.*)\))?:$", d.run(query)["answer"], re.M)]
    is_first = is_wanted(first["source"], first["section"])
    if misses and not is_first:
        print(f"  {query} gave {first['source']} ({first['section']})")
    is_front_matter = bool(page.front_matter) and page.front_matter[:200] in first["text"]
    return [first["source"].endswith(page.source), is_first, any(quoted[:1]), any(quoted), is_front_matter]


def part_of(page: Page) -> str:
    return "report" if hashlib.sha256(Path(page.source).name.encode()).digest()[0] % 2 else "tuning"


def pages(folder: Path) -> Iterator[Page]:
    for path in sorted(folder.rglob("*.md")):
        text = path.read_text("utf-8-sig", "replace")
        front = found[2].strip() if (found := _FRONT_MATTER.match(text)) else ""
        sections = list(sections_of(_FRONT_MATTER.sub("", text)))
        titles = [*re.findall(r"^title *[:=] *[\"']?(.+?)[\"']? *$", front, re.M), *(name for name, _ in sections)]
        headings = {
            kind: [name for name, body in sections if re.fullmatch(names + _TAIL, name, re.I) and is_written(body)]
            for kind, (names, _) in KINDS.items()
        }
        if any(headings.values()):
            yield Page(f"/{path.relative_to(folder)}", titles[0], front, headings)


def sections_of(text: str) -> Iterator[tuple[str, str]]:
    """Each heading with its text, including subsections."""
    found = [one for one in _HEADING.finditer(text) if one[1]]
    for at, heading in enumerate(found):
        end = next((one.start() for one in found[at + 1 :] if len(one[1]) <= len(heading[1])), len(text))
        yield heading[2].strip(" #"), text[heading.end() : end]


def is_written(body: str) -> bool:
    return body.strip().rstrip(".").upper() not in ("", "TODO", "TBD")


if __name__ == "__main__":
    main()
