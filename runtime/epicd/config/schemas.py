"""JSON Schemas of the documents, for editors."""

import json

from pydantic.json_schema import models_json_schema

from epicd.config.documents import KINDS
from epicd.domain.values import Json

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schema_files() -> dict[str, str]:
    """Schema text by file name: one for each kind, and `epicd.schema.json` for any kind."""
    schemas = {kind.lower(): model.model_json_schema() for kind, model in KINDS.items()}
    _, shared = models_json_schema([(model, "validation") for model in KINDS.values()])
    schemas["epicd"] = {
        "title": "An epicd document",
        "type": ["object", "null"],
        "required": ["kind"],
        "properties": {"kind": {"enum": list(KINDS)}},
        "allOf": [_when(kind) for kind in KINDS],
        **shared,
    }
    return {f"{name}.schema.json": json.dumps(_DIALECT | schema, indent=2) + "\n" for name, schema in schemas.items()}


def _when(kind: str) -> Json:
    """With `if`, an editor reports errors for the one kind. With `oneOf`, it would report them for every kind."""
    condition = {"type": "object", "required": ["kind"], "properties": {"kind": {"const": kind}}}
    return {"if": condition, "then": {"$ref": f"#/$defs/{kind}"}}
