"""An OpenAPI or Swagger document: its operations, its local references, and notes on what was not imported."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.domain.errors import InvalidError, TooLargeError
from epicd.domain.values import Json

MAX_STEPS = 3_000_000  # a few references can stand for billions of schemas
_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")


class UnsupportedError(Exception):
    """An adapter cannot express this. The message is a clause that completes "Left out, since ..."."""


@dataclass(frozen=True)
class SpecRoute:
    method: str
    path: str
    fields: Json  # of the operation
    shared: Json  # of its path item

    @property
    def tags(self) -> list[str]:
        return [text_of(tag) for tag in as_list(self.fields.get("tags"))]

    def __str__(self) -> str:
        return f"{self.method} {prose(self.path, 200)}"


class Spec:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.is_swagger = text_of(root.get("swagger")) in ("2", "2.0")
        if not self.is_swagger and not re.match(r"3(\.|$)", text_of(root.get("openapi"))):
            raise InvalidError('cannot import this: it says neither "openapi: 3.x" nor "swagger: 2.0"')
        self.place = ""  # the default place of a note
        self._notes: dict[str, dict[str, None]] = {}
        self._steps = 0

    def note(self, reason: str, place: str | None = None) -> None:
        self._notes.setdefault(reason, {})[self.place if place is None else place] = None

    @property
    def notes(self) -> list[str]:
        """One note for each reason, listing every place where the reason applies."""
        return [f"{reason}: {', '.join(places)}".removesuffix(": ") for reason, places in self._notes.items()]

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooLargeError("cannot import this: its references expand too far; choose less with --tag or --path")

    def resolve(self, node: Any) -> Json:
        """Follow `$ref`. Keys beside the reference override those of its target. Raises UnsupportedError."""
        node, seen = as_dict(node), set()
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise UnsupportedError("a $ref leads only to itself")
            seen.add(reference)
            node = self._target(reference) | {key: value for key, value in node.items() if key != "$ref"}
            self.spend(len(node))
        self.spend(1)
        return as_dict(node)

    def routes(self) -> Iterator[SpecRoute]:
        for path, item in as_dict(self.root.get("paths")).items():
            try:
                shared = {} if path.startswith("x-") else self.resolve(item)
            except UnsupportedError as error:
                self.note(f"Left out, since {error}", prose(path, 200))
                continue
            own = {method: fields for method, fields in shared.items() if method.lower() in _METHODS}
            for method, fields in (own | as_dict(shared.get("additionalOperations"))).items():
                yield SpecRoute(prose(method.upper(), 20), path.strip(), as_dict(fields), shared)

    def _target(self, reference: str) -> Json:
        if not reference.startswith("#/"):
            raise UnsupportedError("a $ref to another document is not followed")
        node: Any = self.root
        for part in unquote(reference).split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            is_index = re.fullmatch("[0-9]{1,9}", key) and int(key) < len(as_list(node))
            node = node[int(key)] if is_index else as_dict(node).get(key)
        if not isinstance(node, dict | bool):
            raise UnsupportedError("a $ref leads nowhere")
        return as_dict(node)
