"""The kinds of document. `schemas/` and the reference in the docs are generated from these models."""

from typing import get_args

from epicd.config.documents.adapter import Adapter
from epicd.config.documents.agent import Agent, Persona
from epicd.config.documents.delegation import RemoteAgent
from epicd.config.documents.knowledge import Knowledge
from epicd.config.documents.playbook_tests import PlaybookTest
from epicd.config.documents.plugins import Guard
from epicd.config.documents.policy import Policy, PolicyTest
from epicd.config.documents.research import SearchEngine
from epicd.config.documents.runtime import Runtime
from epicd.config.documents.server import Server

Document = (
    Runtime
    | Server
    | Persona
    | Agent
    | Policy
    | PolicyTest
    | PlaybookTest
    | Adapter
    | Knowledge
    | SearchEngine
    | RemoteAgent
    | Guard
)

KINDS: dict[str, type[Document]] = {model.__name__: model for model in get_args(Document)}
