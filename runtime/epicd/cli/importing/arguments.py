"""Builds an operation's arguments, and the templates that serialize them in their OpenAPI styles."""

import json
import re
import unicodedata
from itertools import count
from typing import Any

from epicd.cli.importing import schemas
from epicd.cli.importing.reading import as_dict, as_list, prose, text_of
from epicd.cli.importing.spec import Spec, UnsupportedError
from epicd.config.adapters.rendering import DIRECTIVES
from epicd.domain.names import words
from epicd.domain.schemas import argument_fault
from epicd.domain.values import Json

CEL_KEYWORDS = ("in", "true", "false", "null")
_SEPARATORS = {
    **dict.fromkeys(("form", "simple", "csv"), ","),
    **dict.fromkeys(("spaceDelimited", "ssv"), " "),
    **dict.fromkeys(("pipeDelimited", "pipes"), "|"),
    "tsv": "\t",
}


def identifier(text: str, fallback: str) -> str:
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    joined = "_".join(word for word in words(unaccented) if word.isascii())
    return (joined if joined[:1].isalpha() else f"{fallback}_{joined}")[:56].rstrip("_")


def unique_name(name: str, taken: Json) -> str:
    return next(one for number in count(1) if (one := f"{name}_{number}" if number > 1 else name) not in taken)


def is_plain_key(name: str) -> bool:
    return bool(name) and name not in (*DIRECTIVES, "<<") and "{{" not in name


class ArgumentBuilder:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.parameters: Json = {}

    def add(self, name: str, place: str, schema: Json, *, required: bool, about: Any = None) -> str:
        """Declare an argument for a merged schema, and return the expression that reads it."""
        key = name if re.fullmatch(r"[A-Za-z]\w{0,55}", name, re.ASCII) else identifier(name, place)
        key = unique_name(
            f"{place}_{key}"[:60] if key in self.parameters or key in CEL_KEYWORDS else key, self.parameters
        )
        self.parameters[key] = self._parameter(name, place, schema, required, about)
        return f"args.{key}"

    def in_path(self, parameter: Json) -> str:
        name, schema, style = parameter["name"], self._schema(parameter), text_of(parameter.get("style"))
        kinds, explode = schemas.kinds_of(schema), parameter.get("explode") is True
        if "object" in kinds or "content" in parameter or (style == "matrix" and not re.fullmatch(r"[\w.-]+", name)):
            raise UnsupportedError("a parameter in the path is an object, or has a name that a path cannot hold")
        value = self.add(name, "path", schema, required=True, about=parameter.get("description"))
        prefix = {"label": ".", "matrix": f";{name}="}.get(style, "")
        if kinds != ["array"]:
            return f"{prefix}{{{{ {value} }}}}"
        separator = prefix if prefix and explode else _SEPARATORS.get(text_of(parameter.get("collectionFormat")), ",")
        joint = json.dumps(separator.replace(" ", "%20").replace("\t", "%09"))
        return f"{prefix}{{{{ raw({value}.map(one, url(one)).join({joint})) }}}}"

    def fields(self, parameter: Json, schema: Json | None = None) -> Json:
        """Templates by field name, for a query, a form or headers. An exploded object gives several fields."""
        name, place, required = parameter["name"], parameter["in"], parameter.get("required") is True
        schema = self._schema(parameter) if schema is None else schema
        style, explode = self._style(parameter)
        if _repeats(parameter, schema):
            default = {"default": [schema["default"]] if required else schema["default"]} if "default" in schema else {}
            wrapper = {
                "type": "array",
                "items": schema | {"description": None},
                "description": schema.get("description"),
            }
            schema, explode = schemas.merge(self._spec, wrapper | default), True
        kinds = schemas.kinds_of(schema)
        if not is_plain_key(name):
            raise UnsupportedError("a parameter has a name that templates keep for themselves")
        if "file" in (schema.get("type"), parameter.get("type")) or schema.get("format") == "binary":
            raise UnsupportedError("a parameter is a file")
        if kinds == ["object"] and "content" not in parameter:
            return self._spread(parameter, schema, style, explode)
        value = self.add(name, place, schema, required=required, about=parameter.get("description"))
        template = f"{{{{ {value} }}}}"
        if any("json" in media for media in as_dict(parameter.get("content"))):
            return {name: {"$json": template}}
        if kinds != ["array"] or (explode and place != "header"):
            return {name: template}
        separator = _SEPARATORS.get(style, ",")
        if self.parameters[value.removeprefix("args.")].get("of", "string") == "string":
            # These styles have no escape, so an item that holds the separator would arrive as two.
            template = f"{{{{ {value}.map(one, without(string(one), {json.dumps(separator)})) }}}}"
        return {name: {"$join": separator, "$of": template}}

    def cookie(self, parameter: Json) -> str:
        name, schema = parameter["name"], self._schema(parameter)
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII) or {"array", "object"} & set(schemas.kinds_of(schema)):
            raise UnsupportedError("a cookie is not one plain value")
        required, about = parameter.get("required") is True, parameter.get("description")
        return f"{name}={{{{ url({self.add(name, 'cookie', schema, required=required, about=about)}) }}}}"

    def fixed_value(self, parameter: Json) -> str | None:
        """The value that the specification gives a header which is no argument, such as Accept."""
        schema, required = self._schema(parameter), parameter.get("required") is True
        suggested = [*as_list(schema.get("enum")), parameter.get("example"), schema.get("example")] if required else []
        texts = (text_of(one).strip() for one in (schema.get("default"), schema.get("const"), *suggested))
        return next((one for one in texts if re.fullmatch(r"[\w.+*-]+/[\w.+*/;=, -]{1,200}", one, re.ASCII)), None)

    def _spread(self, parameter: Json, schema: Json, style: str, explode: bool) -> Json:
        properties = schemas.writable_properties(self._spec, schema)
        nested = any(schemas.kinds_of(one) == ["object"] for one in properties.values())
        if not properties or nested or parameter["in"] == "header" or not (explode or style == "deepObject"):
            raise UnsupportedError("a parameter is an object that cannot be spread into named fields")
        found: Json = {}
        for key, one in properties.items():
            name = f"{parameter['name']}[{key}]" if style == "deepObject" else key
            required = parameter.get("required") is True and key in schema["required"]
            found |= self.fields({"name": name, "in": parameter["in"], "required": required, "explode": True}, one)
        return found

    def _style(self, parameter: Json) -> tuple[str, bool]:
        if self._spec.is_swagger:
            style = text_of(parameter.get("collectionFormat")) or (
                "multi" if parameter["name"].endswith("[]") else "csv"
            )
            return style, style == "multi"
        style = text_of(parameter.get("style")) or "form"
        return style, bool(parameter.get("explode", style == "form"))

    def _schema(self, parameter: Json) -> Json:
        """Swagger puts a parameter's keywords beside its name."""
        media = next(iter(as_dict(parameter.get("content")).values()), None)
        schema = schemas.merge(self._spec, parameter.get("schema") or as_dict(media).get("schema") or parameter)
        says_nothing = not (schemas.kinds_of(schema) or media or schema.get("oneOf") or schema.get("anyOf"))
        return schema | {"type": "string"} if says_nothing and not schema.get("enum") else schema

    def _parameter(self, name: str, place: str, schema: Json, required: bool, about: Any) -> Json:
        rest = schemas.inline_refs(self._spec, schema)
        kinds = schemas.kinds_of(schema) or _kinds_among(rest, place)
        if place == "body" and "null" in as_list(rest.get("type")):
            self._spec.note("A field at the top of the body can be left out, but not set to null")
        rest = {key: value for key, value in rest.items() if key not in ("type", "description")}
        rest |= {"type": kinds} if len(kinds) > 1 else {}
        description = prose(about or schema.get("description") or schema.get("title"), 600)
        found: Json = {"type": kinds[0], "description": description or f"The {prose(name, 80)} in the {place}."}
        if kinds[0] == "array":
            items = rest.get("items", {})
            found["of"] = items["type"] if items.get("type") in schemas.KINDS else "string"
            rest["items"] = {"minLength": 1} | items if place == "path" else items
            if rest["items"] == {"type": found["of"]}:
                del rest["items"]
            rest = {"minItems": 0} | rest if place == "body" else rest
        elif "enum" in rest:
            found["enum"] = [one for one in rest.pop("enum") if one is not None]
        default = schema.get("default", found["enum"][0] if required and len(found.get("enum", ())) == 1 else None)
        is_scalar = default is not None and not isinstance(default, dict | list)
        if (
            (is_scalar or as_list(default))
            and required
            and place in ("query", "header")
            and not argument_fault(found | rest, default)
        ):
            found["default"] = default
        elif required:
            found["required"] = True
        elif is_scalar:  # leave the default to the API: sent with an update, it would overwrite a stored value
            found["description"] += f" If left out: {prose(default, 80) or 'empty'}."
        found |= {"schema": rest} if rest else {}
        return {key: value for key, value in found.items() if key not in ("type", "of") or value != "string"}


def _repeats(parameter: Json, schema: Json) -> bool:
    """A name such as `states[]` is given once for each value, though vendors often type it as one value."""
    kinds = schemas.kinds_of(schema)
    is_single = bool(kinds or schema.get("enum")) and {"array", "object"}.isdisjoint(kinds)
    return parameter["name"].endswith("[]") and is_single and "content" not in parameter


def _kinds_among(schema: Json, place: str) -> list[str]:
    """For an untyped schema: the types of its `anyOf` choices, or else every type that `place` allows."""
    given = [as_list(one.get("type")) or [one.get("type")] for one in schema.get("anyOf", ())]
    named = {kind for kinds in given for kind in kinds}
    kinds = [kind for kind in schemas.KINDS if kind in named or None in named or not named - {"null"}]
    return [kind for kind in kinds if place != "path" or kind not in ("array", "object")] or ["string"]
