"""Validates one YAML document against its model, with error messages for the document's author."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from epicd.config.documents import KINDS, Document
from epicd.config.faults import ConfigError, Fault
from epicd.config.references import References
from epicd.config.yaml12 import KeyPath, Problem, YamlNode
from epicd.domain.names import did_you_mean
from epicd.domain.values import shorten, value_fault

_M = TypeVar("_M", bound=BaseModel)
_STORED_WITH_RUNS = ("steps", "output", "examples", "prompt", "constraints", "vocabulary", "description")
_TAKES_NULL: tuple[object, ...] = (JsonValue,)
_EXPECTED = {
    "string_type": "text",
    "tuple_type": "a list, such as [first, second]",
    "dict_type": "a mapping, such as {key: value}",
    "model_type": "a mapping, such as {key: value}",
}


@dataclass(frozen=True)
class SourceDocument:
    """A validated document, with the file and YAML node that it came from."""

    file: str
    node: YamlNode
    document: Document

    def fault(self, path: KeyPath, message: str) -> Fault:
        return Fault(self.file, self.node.find(path).line, message)


def of_kind(documents: Iterable[SourceDocument], model: type[_M]) -> Iterator[tuple[SourceDocument, _M]]:
    return ((source, source.document) for source in documents if isinstance(source.document, model))


def kind_of(file: str, node: YamlNode) -> str:
    if not isinstance(node.value, dict):
        raise ConfigError([Fault(file, node.line, 'a document is a mapping with a kind; put "---" between two')])
    given = node.value.get("kind")
    kinds = {kind.lower(): kind for kind in KINDS}
    if given and given.written.lower() in kinds:
        return kinds[given.written.lower()]
    options = f"; the kinds are {', '.join(KINDS)}"
    if given:
        message = f'unknown kind "{given.written}"{did_you_mean(given.written, KINDS) or options}'
    elif typo := next((key for key in node.value if did_you_mean(key, ["kind"])), None):
        message = f'unknown key "{typo}"; did you mean "kind"?'
    else:
        message = f'this document has no "kind"{options}'
    raise ConfigError([Fault(file, (given or node).line, message)])


def validate(file: str, node: YamlNode, kind: str, references: References) -> SourceDocument:
    """Raises ConfigError with every fault that one pass can find."""
    unexpanded: dict[KeyPath, Fault] = {}

    def expand(item: YamlNode, path: KeyPath) -> Any:
        if isinstance(item.value, dict):
            return {key: expand(child, (*path, key)) for key, child in item.value.items()}
        if isinstance(item.value, list):
            return [expand(child, (*path, index)) for index, child in enumerate(item.value)]
        secrets_before = len(references.secrets)
        try:
            value = references.expand(item.value) if isinstance(item.value, str) else item.value
            if problem := value_fault(value):
                raise ValueError(f"this value {problem}")
            if len(references.secrets) > secrets_before and path[0] in _STORED_WITH_RUNS:
                raise ValueError("a secret cannot go here, since runs store and show it; give it to the server instead")
        except ValueError as error:
            unexpanded[path] = Fault(file, item.line, str(error))
            return item.value
        return value

    data = expand(node, ()) | {"kind": kind}
    title = f'{kind} "{data["name"]}"' if isinstance(data.get("name"), str) else kind
    document: Document | None
    document, errors = _build(KINDS[kind], data, node)
    faults = list(unexpanded.values())
    for error in _root_causes(errors):
        if error["loc"] not in unexpanded:
            faults.append(Fault(file, node.find(error["loc"]).line, _message(KINDS[kind], title, error)))
    if faults or document is None:
        raise ConfigError(faults)
    return SourceDocument(file, node, document)


def validate_section(model: type[_M], data: Any, node: YamlNode, title: str) -> tuple[_M | None, list[Problem]]:
    """Validate a plug-in's settings. Unknown keys are refused even if the plug-in's model allows them."""
    section, errors = _build(model, data, node)
    return section, [(error["loc"], _message(model, title, error)) for error in _root_causes(errors)]


def _build(model: type[_M], data: Any, node: YamlNode) -> tuple[_M | None, list[ErrorDetails]]:
    """Where text is expected, `1.10` and `true` are taken as typed. A key with no value is an error."""
    for _attempt in range(2):
        try:
            document = model.model_validate(data, extra="forbid")
        except ValidationError as error:
            errors = error.errors()
        else:
            return document, list(_blanks(document, ()))
        for item in errors:
            if item["type"] == "string_type" and isinstance(item["input"], int | float):
                *parents, last = item["loc"]
                holder = data
                with suppress(LookupError, TypeError):  # the path into a union names its members too
                    for part in parents:
                        holder = holder[part]
                    holder[last] = node.find(item["loc"]).written
    return None, errors


def _blanks(value: object, path: KeyPath) -> list[ErrorDetails]:
    """Find keys with no value, so that an empty `when:` does not mean "always" by accident."""
    if isinstance(value, tuple):
        return [error for index, item in enumerate(value) for error in _blanks(item, (*path, index))]
    if isinstance(value, dict):
        return [error for key, item in value.items() for error in _blanks(item, (*path, key))]
    if not isinstance(value, BaseModel):
        return []
    errors: list[ErrorDetails] = []
    for name in value.model_fields_set:
        item = getattr(value, name)
        blank = ErrorDetails(type="blank", loc=(*path, name), msg="", input=None)
        takes_null = type(value).model_fields[name].annotation in _TAKES_NULL
        errors += [blank] if item is None and not takes_null else _blanks(item, (*path, name))
    return errors


def _root_causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Drop errors caused by other errors: a key missing due to a typo, or a list too short due to bad items."""
    parents = {error["loc"][:length] for error in errors for length in range(len(error["loc"]))}
    unknown = [error["loc"] for error in errors if error["type"] == "extra_forbidden"]

    def follows(error: ErrorDetails) -> bool:
        path = error["loc"]
        if error["type"] == "missing":
            return any(key[:-1] == path[:-1] and did_you_mean(str(key[-1]), [str(path[-1])]) for key in unknown)
        return error["type"] == "too_short" and path in parents

    return [error for error in errors if not follows(error)]


def _message(model: type[BaseModel], title: str, error: ErrorDetails) -> str:
    path, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        keys = keys_at(model, path[:-1])
        hint = did_you_mean(str(path[-1]), keys) or f"; the keys here are {', '.join(keys)}"
        return f'unknown key "{path[-1]}" in {_place(path[:-1], title)}{hint}'
    if kind == "missing":
        return f'{_place(path[:-1], title)} needs "{path[-1]}"'
    if error["input"] is None:
        return f"{_place(path, title)} has no value; give it one, or remove the line"
    if kind in _EXPECTED:
        hint = '; quote text that holds ": "' if kind == "string_type" and isinstance(error["input"], dict) else ""
        return f"{_place(path, title)} must be {_EXPECTED[kind]}{hint}"
    if kind in ("enum", "literal_error"):
        given = shorten(json.dumps(error["input"], ensure_ascii=False), 80)
        return f"{_place(path, title)} must be {error['ctx']['expected']}, not {given}".replace("'", '"')
    if kind == "too_short":
        return f"{_place(path, title)} cannot be empty"
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it must").replace("String", "it")
    return f"{_place(path, title)}: {problem}"


def _place(path: KeyPath, title: str) -> str:
    dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path if part != "[key]")
    return f"{dotted[1:]} of {title}" if dotted else title


def keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(path):
        if part in fields and (inner := section_in(fields[str(part)].annotation)):
            return keys_at(inner, path[index + 1 :])
    return list(fields)


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds, alone or in a list or mapping."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
