"""The built-in adapters, each loaded on first use."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from epicd.config import yaml12
from epicd.config.documents.adapter import Adapter
from epicd.config.references import References
from epicd.config.validation import SourceDocument, validate
from epicd.domain.errors import NotFoundError
from epicd.domain.names import did_you_mean

FOLDER = Path(__file__).with_name("builtin")


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def find(name: str, own: Mapping[str, Adapter]) -> Adapter:
    """The user's `own` adapters take precedence over the built-in ones."""
    if name in own:
        return own[name]
    if name not in names():
        hint = did_you_mean(name, [*own, *names()]) or "; `epicctl adapters list` names them"
        raise NotFoundError(f'there is no adapter "{name}"{hint}')
    return _builtin(name)


def read(name: str) -> SourceDocument:
    file = f"{name}.yaml"
    (node,) = yaml12.parse(file, (FOLDER / file).read_bytes())
    return validate(file, node, "Adapter", References(FOLDER, {}))


@cache
def _builtin(name: str) -> Adapter:
    document = read(name).document
    assert isinstance(document, Adapter)
    return document
