"""Extracts the headings and visible text of an HTML page."""

from html.parser import HTMLParser

from epicd.knowledge.bases.prose import ProseHeading

_LEVELS = {"title": 1, **{f"h{level}": level + 1 for level in range(1, 7)}}
_HIDDEN = frozenset(("script", "style", "template", "svg", "nav"))
_BREAKS = {
    **dict.fromkeys(("p", "pre", "table", "ul", "ol", "dl", "blockquote", "section", "article", "hr"), "\n\n"),
    **dict.fromkeys(("div", "br", "tr", "dt", "dd", "header", "footer", "caption"), "\n"),
    **dict.fromkeys(("td", "th"), " | "),
    "li": "\n- ",
}


def parse_html(text: str) -> list[ProseHeading | str]:
    page = _Page()
    page.feed(text + "<p>")  # replaces `close`, which takes quadratic time on unclosed tags
    page.end_heading()
    return page.parts


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[ProseHeading | str] = []
        self._heading: tuple[int, list[str]] | None = None
        self._hidden = self._verbatim = 0
        self._gap = ""  # the separator before the next text

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in _HIDDEN
        self._verbatim += tag == "pre"
        if self._hidden:
            return
        if tag in _LEVELS:
            self.end_heading()
            self._heading = _LEVELS[tag], []
        elif tag == "p":
            self.end_heading()
        self._separate(_BREAKS.get(tag, ""))

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(0, self._hidden - (tag in _HIDDEN))
        self._verbatim = max(0, self._verbatim - (tag == "pre"))
        if tag in _LEVELS:
            self.end_heading()
        elif tag not in ("li", "td", "th"):
            self._separate(_BREAKS.get(tag, ""))

    def handle_data(self, data: str) -> None:
        if self._hidden:
            return
        if self._heading:
            self._heading[1].append(data)
        elif self._verbatim:
            self.parts.append(self._gap + data)
            self._gap = ""
        elif shown := " ".join(data.split()):
            self.parts.append((self._gap or " " * data[0].isspace()) + shown)
            self._gap = " " * data[-1].isspace()
        else:
            self._separate(" ")

    def end_heading(self) -> None:
        if self._heading:
            self.parts.append(ProseHeading(self._heading[0], "".join(self._heading[1])))
            self._heading = None

    def _separate(self, gap: str) -> None:
        """Keep only the strongest of the separators between two texts."""
        self._gap = max(self._gap, gap, key=lambda one: ("-" in one, one.count("\n"), len(one)))
