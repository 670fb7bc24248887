"""Extracts the steps from a skill's Markdown, as plain sentences."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Tree

MAX_STEPS = 30
_MAX_LOOSE = 8
_STEPS_HEADING = re.compile(r"\b(?:steps|procedure|workflow|instructions|process|runbook)\b|步骤", re.IGNORECASE)
_NUMBERED_HEADING = re.compile(r"(?:step \d+ ?[:.)–—-]?|\d+[.)]) *(.+)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])|(?<=。)")


def steps_in(body: str) -> tuple[tuple[str, ...], bool]:
    """Return the steps, and whether they are loose: the sentences or bullets of a short, unnumbered text."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    # Without HTML, <address> is a placeholder and not a tag.
    blocks = SyntaxTreeNode(MarkdownIt("commonmark", {"html": False}).parse(_without_comments(body))).children
    heading, headed, lists = "", [], []
    for block in blocks:
        if block.type == "heading":
            heading = _text(block)
            headed += [found[1]] if (found := _NUMBERED_HEADING.fullmatch(heading)) else []
        elif block.type in ("ordered_list", "bullet_list"):
            announced = bool(_STEPS_HEADING.search(heading))
            if announced or block.type == "ordered_list":
                lists.append((block.type == "ordered_list", announced, [_text(item) for item in block.children]))
    if steps := headed if len(headed) > 1 else max(lists, key=lambda one: one[:2])[2] if lists else []:
        return tuple(filter(None, steps)), False
    parts = [one for block in blocks for one in (block.children if block.type == "bullet_list" else [block])]
    texts = (_text(one) for one in parts if one.type in ("paragraph", "list_item"))
    sentences = tuple(sentence for text in texts for sentence in _SENTENCE_END.split(text) if sentence)
    return (sentences if len(sentences) <= _MAX_LOOSE else ()), True


def _without_comments(body: str) -> str:
    first, *rest = body.split("<!--")
    return "".join([first, *(part.partition("-->")[2] for part in rest)])


def _text(node: "Tree") -> str:
    """Code keeps its backticks, which the planner reads as quotes."""
    forms = {"text": "{}", "code_inline": "`{}`", "softbreak": " ", "hardbreak": " ", "paragraph": " "}
    return " ".join("".join(forms[one.type].format(one.content) for one in node.walk() if one.type in forms).split())
