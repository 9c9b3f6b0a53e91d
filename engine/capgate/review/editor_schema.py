"""The manifests' JSON Schema, made from the models that the compiler reads them with."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from capgate.compiler.documents import API_VERSION
from capgate.compiler.kinds import KINDS
from capgate.values.canonical import JsonObject


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        """An optional key is left out, so `null` would only clutter the completions."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """Editors insert the default on completion, and an empty one is no help."""
        result = super().default_schema(schema)
        if result.get("default") in (None, [], {}):
            result.pop("default", None)
        return result

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return super().model_schema(schema) | {"title": schema["cls"].__name__.removesuffix("Doc")}


def editor_schema() -> JsonObject:
    """Draft 7, which every editor reads. A branch for each `kind` gives better messages than `oneOf` would."""
    references, shared = models_json_schema(
        [(model, "validation") for model in KINDS.values()],
        ref_template="#/definitions/{model}",
        schema_generator=_ForEditors,
    )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "capgate manifest",
        "type": ["object", "null"],  # A document that holds only comments is null.
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": {"const": API_VERSION}, "kind": {"enum": list(KINDS)}},
        "allOf": [
            {
                "if": {"type": "object", "required": ["kind"], "properties": {"kind": {"const": kind}}},
                "then": references[model, "validation"],
            }
            for kind, model in KINDS.items()
        ],
        "definitions": shared["$defs"],
    }
