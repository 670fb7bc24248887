"""Field types that documents share."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema

from epicd.domain.endpoints import Endpoint
from epicd.domain.times import format_duration, parse_duration, parse_rate

_T = TypeVar("_T")
_NAME = r"^\w[\w-]{0,63}$"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)


def checked_by(check: Callable[[str], object]) -> AfterValidator:
    """A validator that leaves the text unchanged. `check` raises ValueError to reject it."""

    def validate(text: str) -> str:
        check(text)
        return text

    return AfterValidator(validate)


def short_for(model: type[Section], key: str) -> BeforeValidator:
    """Accept a plain string as shorthand for `{key: string}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value, model | str)


def listen_address(text: str) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or not parts.port or parts.path:
        raise ValueError(f'"{text}" is not a host and a port, such as "127.0.0.1:9464"')
    return parts.hostname.encode("idna").decode(), parts.port


def _name(text: str) -> None:
    if not re.fullmatch(_NAME, text):
        raise ValueError(f'"{text}" is not a name; use up to 64 letters, digits, "_" and "-"')


def _tool_glob(text: str) -> None:
    if "." not in text and "*" not in text:
        raise ValueError(f'"{text}" is not a full name; write "{text}.*" for a whole server, or "SERVER.{text}"')
    _entry(text)


def _one_tool(text: str) -> None:
    if "*" in text or "{{" in text or "." not in text:
        raise ValueError(f'"{text}" is not one tool; write its full name, as SERVER.TOOL')


def _entry(text: str) -> None:
    if not re.search(r"[^\W_]|\*", text) or re.search(r"[?\[\]{},]|\.\S*\s|\s\S*\.", text):
        raise ValueError(f'"{text}" is not one keyword or glob; list each on its own, with * as the only wildcard')


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Name = Annotated[str, checked_by(_name), WithJsonSchema({"type": "string", "pattern": r"^[^\s.*]{1,64}$"})]
Text = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Url = Annotated[str, checked_by(Endpoint.parse)]
Rate = Annotated[str, checked_by(parse_rate)]
ToolGlob = Annotated[str, checked_by(_tool_glob)]
ToolName = Annotated[str, checked_by(_one_tool)]
Glob = Annotated[str, checked_by(_entry)]
Many = Annotated[tuple[_T, ...], BeforeValidator(_as_list, json_schema_input_type=list[str | int] | str)]
Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "pattern": r"^(([0-9.]+ ?(ms|[smhdSMHD]) ?)+|.*\$\{.*)$"}),
]
