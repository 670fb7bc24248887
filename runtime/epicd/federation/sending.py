"""Sends one call in an MCP session, within its time limit, and classifies what can go wrong."""

from collections.abc import Callable

from mcp import types
from mcp.shared.exceptions import SessionNotFoundError

from epicd.config.documents.server import Server
from epicd.domain.calls import CallState, Outcome
from epicd.domain.tools import Tool
from epicd.domain.values import Json
from epicd.federation import resources
from epicd.federation.deadline import CallDeadline
from epicd.federation.http import NoTokenError
from epicd.federation.oauth import OAuth
from epicd.federation.results import outcome_of_error
from epicd.federation.server_process import NotHiddenError
from epicd.federation.session import McpSession


async def send(
    server: Server, session: McpSession, oauth: OAuth | None, tool: Tool, arguments: Json, report: Callable[[str], None]
) -> types.CallToolResult | Outcome:
    """Returns the server's result, or else the call's outcome. Raises SessionNotFoundError."""
    hide = oauth.without_tokens if oauth else str  # progress does not pass the middleware that hides tokens
    deadline = CallDeadline(server, lambda text: report(hide(text)))
    session.in_flight += 1
    try:
        if oauth:
            await oauth.token()  # before the deadline, so that a slow issuer does not make the call unknown
        async with deadline.running():
            return await session.call_tool(tool, arguments, deadline)
    except SessionNotFoundError:
        raise
    except NoTokenError as error:
        outcome = Outcome(CallState.FAILED, f"it was not sent: {error}", False, error.retry_after, error.transient)
    except NotHiddenError as error:
        session.mark_lost(str(error))  # a restart hides every file
        outcome = Outcome(CallState.FAILED, f"it was not sent: {error}", unsent=True)
    except TimeoutError:
        outcome = Outcome(CallState.UNKNOWN, hide(deadline.why_expired()))
    except Exception as error:
        outcome = outcome_of_error(error, session.lost)
    finally:
        session.in_flight -= 1
    session.check_soon()
    if outcome.state is CallState.UNKNOWN and tool == resources.reader(server.name):  # in MCP, a read has no effect
        return Outcome(CallState.FAILED, outcome.text, transient=True)
    return outcome
