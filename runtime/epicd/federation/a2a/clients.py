"""Builds the client for a remote agent."""

import ssl
from pathlib import Path

from epicd.config.documents.delegation import RemoteAgent
from epicd.domain.decoding import NotTextError, decode_text
from epicd.domain.delegation import RemoteAgentClient, RemoteAgentError
from epicd.federation.a2a.protocol import A2AClient, CardCache
from epicd.federation.a2a.rest import RestAgentClient
from epicd.federation.a2a.transport import AgentTransport
from epicd.federation.outbound import Outbound


class RemoteAgentClients:
    def __init__(self, folder: Path, outbound: Outbound) -> None:
        self._folder = folder
        self._outbound = outbound
        self._cards = CardCache()

    def client_for(self, remote: RemoteAgent, run_endpoints: tuple[str, ...] | None) -> RemoteAgentClient:
        try:
            certificates = decode_text((self._folder / remote.ca).read_bytes(), remote.ca) if remote.ca else None
            if certificates is not None:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificates)
        except (OSError, TypeError, ValueError, NotTextError) as error:
            raise RemoteAgentError(f"its ca cannot be read: {error}", "refused") from None
        transport = AgentTransport(remote, self._outbound, run_endpoints, certificates)
        return RestAgentClient(transport) if remote.rest else A2AClient(transport, self._cards)
