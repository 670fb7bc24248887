"""XML helpers shared by the Word and PowerPoint writers."""

from datetime import UTC, datetime
from typing import Any

from epicd.domain.values import shorten

FONT, CODE_FONT = "Arial", "Consolas"
_NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
}


def qualified(name: str) -> str:
    prefix, _, own = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{own}"


def add(parent: Any, tag: str, /, *, before: tuple[str, ...] = (), **attributes: object) -> Any:
    """Add a child. Office rejects elements out of order, so `before` names the tags that must follow it."""
    space = qualified("w:") if tag.startswith("w:") else ""
    child = parent.makeelement(qualified(tag), {space + key: str(value) for key, value in attributes.items()})
    parent.append(child)
    if later := [sibling for name in before for sibling in parent.findall(qualified(name))]:
        min(later, key=parent.index).addprevious(child)
    return child


def drop(parent: Any, *tags: str) -> None:
    for child in [child for tag in tags for child in parent.findall(qualified(tag))]:
        parent.remove(child)


def set_metadata(document: Any, title: str) -> None:
    """Replace the properties and drop the thumbnail of the library's template."""
    properties = document.core_properties
    properties.title, properties.author, properties.last_modified_by = shorten(title, 255), "epicd", "epicd"
    properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    package = document.part.package
    links = package.rels if hasattr(package, "rels") else package._rels
    for key in [key for key, link in links.items() if link.reltype.endswith("/thumbnail")]:
        links.pop(key)
