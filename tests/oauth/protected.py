"""An MCP server and its authorization server, both on the official SDK, each on a loopback port of its own."""

import secrets
import socket
import threading
import time
from urllib.parse import parse_qsl

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from tests.support.daemon import eventually

CLIENT = {"client_id": "robot", "client_secret": "hunter-two-three"}
FIXED_REDIRECT = "https://desk.example/done"


class Served:
    """Records each request as (path, body). `override(path, body)` may give a response in the app's place."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.requests = []
        self.override = lambda path, body: None

    def __enter__(self):
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join()

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        body = await Request(scope, receive).body()
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        self.requests.append((scope["path"], body.decode()))
        app = self.override(*self.requests[-1]) or self.own_reply(*self.requests[-1]) or self.app
        return await app(scope, again, send)

    def own_reply(self, path, body):
        return None


class Issuer(Served):
    """It consents to every login, and takes each refresh token once."""

    def __init__(self):
        super().__init__()
        known = OAuthClientInformationFull(
            client_id="desk", redirect_uris=[FIXED_REDIRECT], token_endpoint_auth_method="none", scope="tools"
        )
        self.clients, self.codes, self.access, self.refresh = {"desk": known}, {}, {}, {}
        self.issued, self.lifetime = [], 3600
        url = AuthSettings(issuer_url=self.origin, resource_server_url=None).issuer_url
        options = ClientRegistrationOptions(enabled=True, default_scopes=["tools"]), RevocationOptions(enabled=True)
        self.app = Starlette(routes=create_auth_routes(self, url, None, *options))

    def grants(self):
        return [dict(parse_qsl(body))["grant_type"] for path, body in self.requests if path == "/token"]

    def own_reply(self, path, body):
        """The SDK's server has no client credentials grant."""
        form = dict(parse_qsl(body))
        if form.get("grant_type") != "client_credentials":
            return None
        if not CLIENT.items() <= form.items():
            return JSONResponse({"error": "invalid_client", "error_description": body}, 401)
        token = self._issue("robot", form["scope"].split(), form["resource"])
        return JSONResponse(token.model_dump(exclude={"refresh_token"}, exclude_none=True))

    def _issue(self, client, scopes, resource):
        access, refresh = (secrets.token_hex(12) for _ in range(2))
        self.issued += [access, refresh]
        self.access[access] = AccessToken(token=access, client_id=client, scopes=scopes, resource=resource)
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client, scopes=scopes, resource=resource)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime, scope=" ".join(scopes))

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(12)
        self.issued.append(code)
        asked = params.model_dump(exclude={"state"})
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client.client_id, code.scopes, code.resource)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return self._issue(client.client_id, scopes, self.refresh.pop(token.token).resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    verify_token = load_access_token

    async def revoke_token(self, token):
        self.refresh.pop(token.token, None)


class Protected(Served):
    def __init__(self, issuer, path="mcp"):
        super().__init__()
        self.url, self.ran = f"{self.origin}/{path}", []
        auth = AuthSettings(
            issuer_url=issuer.origin,
            resource_server_url=self.url,
            required_scopes=["tools"],
            validate_token_resource=True,
        )
        server = MCPServer("protected", token_verifier=issuer, auth=auth, log_level="CRITICAL")

        @server.tool()
        def read(fail: bool = False) -> str:
            token = get_access_token()
            self.ran.append(token.client_id)
            if fail:
                raise ToolError(f"I do not like {token.token}")
            return f"I saw {token.token}"

        @server.tool()
        async def get_progress(ctx: Context) -> None:
            await ctx.report_progress(1, message=f"I saw {get_access_token().token}")

        self.app = server.sse_app() if path == "sse" else server.streamable_http_app()

    def calls(self):
        return sum('"tools/call"' in body for _, body in self.requests)
