"""One request: who sent it, and what it holds."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request

from epicd.config.documents.agent import Agent
from epicd.config.validation import keys_at
from epicd.daemon.app import App
from epicd.daemon.listeners import replies
from epicd.domain import tenants, tracing
from epicd.domain.callers import Caller, Role
from epicd.domain.errors import InvalidError
from epicd.domain.names import did_you_mean
from epicd.domain.values import shorten, value_fault
from epicd.policy.access import is_host_admin
from epicd.policy.tenancy import may_see_work, usable_agent

MAX_BODY_BYTES = 32 << 20
M = TypeVar("M", bound=BaseModel)
Timestamp = Annotated[AwareDatetime, Field(ge=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class ApiRequest:
    http: Request
    caller: Caller
    parts: App

    @property
    def id(self) -> str:
        return str(self.http.path_params["id"])

    @property
    def trace(self) -> str | None:
        return tracing.traceparent(self.http.headers.get("traceparent"))

    async def body(self, model: type[M]) -> M:
        content = await replies.read_body(self.http, MAX_BODY_BYTES)
        try:
            data = json.loads(content or b"{}")
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"the body is not JSON: {error}") from None
        if not isinstance(data, dict):
            raise InvalidError("the body must be a JSON object")
        return validate_input(model, data, "body")

    def query(self, model: type[M]) -> M:
        return validate_input(model, dict(self.http.query_params), "query")

    def agent(self, name: str) -> Agent:
        return usable_agent(self.caller, self.parts.live.active.config, name)

    def may_see(self, agent: str, tenant: str) -> bool:
        """What that tenant, or the host, has done with that agent."""
        return may_see_work(self.caller, self.parts.live.active.config, agent, tenant)

    def stored_name(self, name: str) -> str:
        """The caller's workspace or calendar of that name, as the store has it."""
        return tenants.qualified(self.caller.tenant, name)

    def visible_name(self, stored: str) -> str:
        return tenants.visible_name(self.caller.tenant, stored)

    def without_secrets(self, value: Any) -> Any:
        return self.parts.live.active.redactor.without_secrets(value)

    def redact(self, value: Any) -> Any:
        """What came from people or tools, as this caller may see it."""
        return value if self.caller.role is Role.ADMIN else self.parts.live.active.redactor.without_personal(value)

    def redact_host_data(self, value: Any) -> Any:
        """As `redact`, for what is the host's and no tenant's, such as a passage or a skill."""
        return value if is_host_admin(self.caller) else self.parts.live.active.redactor.without_personal(value)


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
