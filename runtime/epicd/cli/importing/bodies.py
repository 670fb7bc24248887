"""Imports an operation's request body and reply format from their media types."""

import re
from typing import Any

from epicd.cli.importing import schemas
from epicd.cli.importing.arguments import ArgumentBuilder, is_plain_key
from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import Spec, SpecRoute, UnsupportedError
from epicd.domain.values import Json

_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"
_MAX_FIELDS = 100
_BINARY_BODY = "the body is multipart or binary"
_MEDIA = re.compile(r"[\w.+*-]+/[\w.+*-]+(; ?[\w-]+=[\w.-]+)*", re.ASCII)
# In order of preference.
_FORMATS = {
    "lines": r"application/(x-)?(ndjson|jsonl(ines)?)",
    "json": r".*[/+]json|(\*|application)/\*",
    "form": _FORM,
    "xml": r".*[/+]xml",
    "csv": r"(text|application)/csv",
    "text": r"text/(?!event-stream).*|.*/(x-)?(yaml|x-pem-file)",
}


def request_body(spec: Spec, route: SpecRoute, parameters: list[Json], arguments: ArgumentBuilder) -> Json:
    """The step keys that describe the body. Raises UnsupportedError."""
    if spec.is_swagger and (fields := [one for one in parameters if one["in"] == "formdata"]):
        declared = _declared(spec, route, "consumes")
        if "multipart/form-data" in declared and "form" not in map(_format, declared):
            raise UnsupportedError(_BINARY_BODY)
        return {"form": {key: one for field in fields for key, one in arguments.fields(field | {"in": "form"}).items()}}
    if spec.is_swagger:
        body = next((one for one in parameters if one["in"] == "body"), {})
        content = dict.fromkeys(_declared(spec, route, "consumes") or [_JSON], body) if body else {}
    else:
        body = spec.resolve(route.fields.get("requestBody"))
        content = as_dict(body.get("content"))
    if not content:
        return {}
    media, form = _preferred(content, ("json", "form", "xml", "text", "csv", "lines"), _BINARY_BODY)
    chosen = as_dict(content[media])
    if any(as_dict(one).get("schema") != chosen.get("schema") for one in content.values()):
        spec.note("Only one of several kinds of body is offered", f"{route} ({media})")
    schema = schemas.merge(spec, chosen.get("schema"))
    if schema.get("format") == "binary":
        raise UnsupportedError(_BINARY_BODY)
    headers = {} if media in (_JSON, _FORM) or "*" in media else {"Content-Type": media}
    if form == "json":
        return {"headers": headers, "json": _json(spec, schema, body, arguments)}
    if form == "form":
        return {"headers": headers, "form": _form(spec, schema, as_dict(chosen.get("encoding")), arguments)}
    text = schemas.merge(spec, {"type": "string"})
    about = f"The whole body, as {media}. {prose(body.get('description'), 400)}"
    value = arguments.add("body", "body", text, required=True, about=about)
    return {"headers": headers, "xml": f"{{{{ raw({value}) }}}}"}  # the one body that is sent as it is written


def describes(media: str, step: Json) -> bool:
    """Whether a Content-Type fits the step's body. Some APIs want one even where there is no body."""
    return all(_format(media) == form for form in ("json", "form", "xml") if form in step)


def reply(spec: Spec, route: SpecRoute, accept: str | None, *, writes: bool) -> tuple[Json, bool]:
    """The step keys that describe the reply, and whether the reply is a bare list. Raises UnsupportedError.

    `accept` is the value of the operation's own Accept parameter, which often chooses the API's version.
    """
    responses = as_dict(route.fields.get("responses"))
    content: Json = {}
    for status in sorted(status for status in responses if status.startswith("2")):
        try:
            response = spec.resolve(responses[status])
        except UnsupportedError as error:
            spec.note(f"The reply is taken to be JSON, since {error}")
            continue
        produced = _declared(spec, route, "produces") or [_JSON] * ("schema" in response)
        content = (dict.fromkeys(produced, response) if spec.is_swagger else as_dict(response.get("content"))) | content
    if accept and _format(accept) not in (None, "form") and "*" not in accept:
        alike = (one for media, one in content.items() if _format(media) == _format(accept))
        content = {accept: content.get(accept) or next(alike, {})}
    if not content:
        return {"headers": {"Accept": accept} if accept else {}}, False
    try:
        media, form = _preferred(content, ("json", "lines", "xml", "csv", "text"), "the reply is binary or a stream")
    except UnsupportedError as error:
        if not writes:
            raise
        spec.note(f"Only the status is returned, since {error}")
        return {"reply": "text", "result": {"status": "{{ status }}"}}, False
    # A vendor's own type, such as application/vnd.desk.v2, does not name its format.
    asked = accept if accept and re.search(r"/vnd\.|,", accept) else media
    step: Json = {"headers": {} if asked == _JSON or asked.endswith("*") else {"Accept": asked}}
    schema: Any = as_dict(content[media]).get("schema")
    try:
        is_list = form in ("csv", "lines") or spec.resolve(schema).get("type") == "array"
    except UnsupportedError:
        is_list = False
    return step | ({} if form == "json" else {"reply": form}), is_list


def _json(spec: Spec, schema: Json, body: Json, arguments: ArgumentBuilder) -> Any:
    """One argument per field if the schema lists every field, or else one argument for the whole body."""
    properties = schemas.writable_properties(spec, schema)
    is_open = schema.get("additionalProperties") or any(key in schema for key in ("oneOf", "anyOf", "discriminator"))
    if is_open or not 0 < len(properties) <= _MAX_FIELDS or not all(map(is_plain_key, properties)):
        required = body.get("required") is True or schemas.kinds_of(schema) != ["object"] or bool(schema["required"])
        return f"{{{{ {arguments.add('body', 'body', schema, required=required, about=body.get('description'))} }}}}"
    return {
        name: f"{{{{ {arguments.add(name, 'body', one, required=name in schema['required'])} }}}}"
        for name, one in properties.items()
    }


def _form(spec: Spec, schema: Json, encodings: Json, arguments: ArgumentBuilder) -> Json:
    found: Json = {}
    for name, one in schemas.writable_properties(spec, schema).items():
        field = as_dict(encodings.get(name)) | {"name": name, "in": "form", "required": name in schema["required"]}
        as_json = schemas.kinds_of(one) == ["object"] and not field.keys() & {"style", "explode"}
        found |= arguments.fields(field | ({"content": {_JSON: {}}} if as_json else {}), one)
    if not found:
        raise UnsupportedError("the body is a form that names no fields")
    return found


def _declared(spec: Spec, route: SpecRoute, key: str) -> list[str]:
    return [text_of(one) for one in as_list(route.fields.get(key, spec.root.get(key)))]


def _format(media: str) -> str | None:
    essence = media.partition(";")[0].strip().lower()
    known = (form for form, pattern in _FORMATS.items() if re.fullmatch(pattern, essence))
    return next(known, None) if _MEDIA.fullmatch(media) else None


def _preferred(content: Json, forms: tuple[str, ...], otherwise: str) -> tuple[str, str]:
    for form in forms:
        for media in sorted(content, key=lambda one: one != _JSON):
            if _format(media) == form:
                return media, form
    raise UnsupportedError(otherwise)
