"""Reads a request's body within a limit, and turns errors into HTTP replies."""

import logging

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from epicd.domain import errors
from epicd.domain.values import storable
from epicd.policy.redaction import Redactor

log = logging.getLogger(__name__)

_STATUS = {
    errors.InvalidError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.BusyError: 429,
    errors.UnavailableError: 503,
}


async def read_body(request: Request, limit: int) -> bytes:
    found = bytearray()
    async for chunk in request.stream():
        found += chunk
        if len(found) > limit:
            raise errors.TooLargeError(f"a request's body may hold {limit >> 20} MiB")
    return bytes(found)


def error_response(request: Request, error: Exception, redactor: Redactor) -> Response:
    if isinstance(error, errors.EpicdError):
        status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
        return _error(status, error.code, redactor.without_secrets(storable(str(error))))
    if isinstance(error, ClientDisconnect):
        return _error(400, "invalid", "the client went away")
    log.error("%s %s failed", request.method, request.url.path, exc_info=error)
    return _error(500, "internal", "an internal error; see the daemon's log")


def no_such_route(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        return _error(405, "method_not_allowed", f"this route does not take {request.method}")
    return _error(404, "not_found", "there is no such route")


def overloaded() -> Response:
    response = _error(503, "unavailable", "too many requests are open; try again shortly")
    response.headers.update({"Connection": "close", "Retry-After": "1"})
    return response


def _error(status: int, code: str, message: str) -> Response:
    headers = {429: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status)
    return JSONResponse({"error": {"code": code, "message": message}}, status, headers)
