"""An API request: its caller, and the parsing of its query and body."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from epicd.config.validation import keys_at
from epicd.daemon.listeners import replies
from epicd.domain import times, tracing
from epicd.domain.errors import InvalidError
from epicd.domain.names import did_you_mean
from epicd.domain.search_words import MAX_SEARCH
from epicd.domain.values import shorten, value_fault
from epicd.policy.viewer import Viewer

MAX_BODY_BYTES = 32 << 20
MAX_INPUT = 100_000  # characters of a request in words
M = TypeVar("M", bound=BaseModel)
Timestamp = Annotated[AwareDatetime, Field(ge=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class WaitOption(RequestModel):
    wait: float = Field(0, ge=0, le=86400)


class ReasonBody(RequestModel):
    reason: str | None = Field(None, max_length=2000)


class SearchQuery(RequestModel):
    q: str = Field("", max_length=MAX_SEARCH)
    since: Timestamp | None = None
    until: Timestamp | None = None

    def period(self) -> tuple[str | None, str | None]:
        if self.since and self.until and self.since > self.until:
            raise InvalidError("since is later than until")
        return times.stamp(self.since) if self.since else None, times.stamp(self.until) if self.until else None


class ListQuery(RequestModel):
    agent: str | None = None
    limit: int | None = Field(None, ge=1)


@dataclass(frozen=True)
class ApiRequest(Viewer):
    http: Request

    @property
    def id(self) -> str:
        return str(self.http.path_params["id"])

    @property
    def trace(self) -> str | None:
        return tracing.traceparent(self.http.headers.get("traceparent"))

    async def body(self, model: type[M], limit: int = MAX_BODY_BYTES) -> M:
        content = await replies.read_body(self.http, limit)
        try:
            data = json.loads(content or b"{}")
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"the body is not JSON: {error}") from None
        if not isinstance(data, dict):
            raise InvalidError("the body must be a JSON object")
        return validate_input(model, data, "body")

    def query(self, model: type[M]) -> M:
        return validate_input(model, dict(self.http.query_params), "query")


def validate_input(model: type[M], data: dict[str, Any], place: str) -> M:
    if problem := value_fault(data):
        raise InvalidError(f"the {place} {problem}")
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors(include_input=False)
        error = next((one for one in errors if one["type"] == "extra_forbidden"), errors[0])
        key = shorten(".".join(map(str, error["loc"])), 200)
        if error["type"] == "extra_forbidden":
            hint = did_you_mean(str(error["loc"][-1]), keys_at(model, error["loc"][:-1]))
            raise InvalidError(f'unknown key "{key}" in the {place}{hint}') from None
        if error["type"] == "missing":
            raise InvalidError(f'the {place} needs "{key}"') from None
        raise InvalidError(f"{key or place}: {error['msg'].removeprefix('Value error, ')}") from None
