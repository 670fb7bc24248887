"""A result gets its server's trust only if it fits the operator's `result_schemas`, where there are any."""

import logging

from epicd.config.documents.server import Server
from epicd.domain.calls import Call, Trust
from epicd.domain.schemas import argument_fault
from epicd.domain.values import parse_or_text

log = logging.getLogger(__name__)


def result_trust(server: Server | None, call: Call, text: str) -> Trust:
    if server is None or (server.result_schemas and call.own_name not in server.result_schemas):
        return Trust.UNSTRUCTURED
    if server.result_schemas and argument_fault(server.result_schemas[call.own_name], parse_or_text(text)):
        # Do not log the validation error, which may quote a personal field.
        log.warning("%s of %s does not fit result_schemas, so it is untrusted", call.tool, call.run)
        return Trust.UNSTRUCTURED
    return server.trust_of(call.own_name)
