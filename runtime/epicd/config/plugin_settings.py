"""Validates each plug-in's settings against the plug-in's own model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, SecretStr

from epicd.config import plugins
from epicd.config.documents import Document
from epicd.config.documents.agent import Agent
from epicd.config.documents.plugins import Guard
from epicd.config.documents.runtime import Runtime
from epicd.config.documents.server import Server
from epicd.config.faults import Fault
from epicd.config.references import is_secret
from epicd.config.validation import SourceDocument, validate_section
from epicd.config.yaml12 import KeyPath
from epicd.domain.values import Json


def check(documents: Sequence[SourceDocument], root: Path) -> tuple[list[Fault], set[str]]:
    """Return the faults and the secrets found in the settings. This is where a plug-in is first imported."""
    faults: list[Fault] = []
    secrets: set[str] = set()
    for placed in documents:
        for path, group, name, settings in _uses(placed.document):
            secrets.update(_secrets("", settings))
            at = (*path[:-1], "settings")
            try:
                model = plugins.load(group, name).model
            except plugins.PluginError as error:
                faults.append(placed.fault(path, str(error)))
                continue
            if model is None:
                faults += [placed.fault(at, f'the plug-in "{name}" takes no settings')] if settings else []
                continue
            _anchor_paths(model, settings, root)
            try:
                checked, problems = validate_section(model, settings, placed.node.find(at), f'the plug-in "{name}"')
            except Exception as error:  # raised by one of the plug-in's validators
                checked, problems = None, [((), f'the plug-in "{name}" refuses its settings: {plugins.explain(error)}')]
            faults += [placed.fault((*at, *place), message) for place, message in problems]
            secrets.update(_secrets("", checked))
    return faults, secrets


def _uses(document: Document) -> Iterator[tuple[KeyPath, str, str, Json]]:
    """The key path, entry point group, name and settings of each plug-in that the document uses."""
    if isinstance(document, Server) and document.plugin:
        yield ("plugin",), plugins.TOOLS, document.plugin, document.settings
    elif isinstance(document, Guard):
        yield ("plugin",), plugins.GUARDS, document.plugin, document.settings
    elif isinstance(document, Runtime):
        for index, sink in enumerate(document.audit.sinks):
            yield ("audit", "sinks", index, "plugin"), plugins.SINKS, sink.plugin, sink.settings
    elif isinstance(document, Agent):
        if builder := document.prompt_builder:
            yield ("prompt_builder", "plugin"), plugins.PROMPTS, builder.plugin, builder.settings
        for index, generator in enumerate(document.generators):
            if generator.is_plugin:
                path = ("fallbacks", index - 1, "provider") if index else ("generator", "provider")
                yield path, plugins.GENERATORS, generator.provider, generator.settings


def _anchor_paths(model: type[BaseModel], settings: Json, root: Path) -> None:
    """Resolve relative paths against the configuration folder, as everywhere else in a configuration."""
    for name, field in model.model_fields.items():
        key = field.alias or name
        if Path in (field.annotation, *get_args(field.annotation)) and isinstance(settings.get(key), str):
            settings[key] = str(root / settings[key])


def _secrets(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str) and (is_secret(name, value) or name.lower() == "authorization"):
        yield value
    elif isinstance(value, dict | BaseModel):
        for key, item in dict(value).items():
            yield from _secrets(str(key), item)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _secrets(name, item)
