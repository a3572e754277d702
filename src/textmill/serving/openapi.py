"""The OpenAPI description. Its request schemas come from the types that validate requests."""

from typing import TYPE_CHECKING, Any

from textmill.data.inputs import Inputs
from textmill.serving.invocations import PARAMS
from textmill.serving.requests import PREDICT_BODY
from textmill.system.install import release

if TYPE_CHECKING:
    from textmill.models.model import Model

_JSON = "application/json"
_ERRORS = {
    "400": "Bad input. The message names the field.",
    "401": "The API key is missing or wrong.",
    "413": "The body, or the number of rows in it, is past a limit.",
    "415": "The Content-Type is not one that this path takes.",
    "503": "The queue is full. Retry-After says when to try again.",
}
_PUBLIC = {
    "/health": "Whether each model follows its alias: `ok` or `degraded`, with status 200.",
    "/ready": "200 while the server takes requests, and 503 once it is stopping.",
    "/ping": "MLflow's health check.",
}
_PRIVATE = {
    "/models": "Each model's version, classes, input columns and thresholds.",
    "/metrics": "Prometheus metrics, summed over the workers.",
}


def describe_api(models: "dict[str, Model]", *, needs_key: bool) -> dict[str, Any]:
    """The description, with examples that `models` accept. With no models, they are generic."""
    inputs = {name: model.inputs for name, model in models.items()} or {"NAME": Inputs(["text"])}
    names = {name: {"value": name} for name in inputs}
    parameter = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    paths: dict[str, Any] = {}
    for suffix, describe, texts, rows in (
        ("predict", _predict, "texts", "rows"),
        ("invocations", _invocations, "inputs", "dataframe_records"),
    ):
        first = next(iter(inputs.values()))
        examples = {
            texts: _example("Texts", {texts: [first.example[first.text[0]]]}),
            rows: _example("Rows with every column", {rows: [first.example]}),
        }
        paths[f"/{suffix}"] = {"post": describe(examples)}
        examples = {name: _example(name, {rows: [each.example]}) for name, each in inputs.items()}
        paths[f"/models/{{name}}/{suffix}"] = {
            "post": describe(examples) | {"summary": "The same, for the model that you name."},
            "parameters": [parameter | {"examples": names}],
        }
    for path, summary in (_PRIVATE | _PUBLIC).items():
        operation = {"summary": summary, "responses": {"200": {"description": "OK"}}}
        paths[path] = {"get": operation | ({"security": []} if path in _PUBLIC else {})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "textmill", "version": release()},
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}] if needs_key else [],
    }


def _predict(examples: dict[str, Any]) -> dict[str, Any]:
    content = {_JSON: {"schema": PREDICT_BODY.json_schema(), "examples": examples}}
    answered_by = _field("integer", "The version that answered.")
    return _operation("Classify texts or rows.", content, version=answered_by)


def _invocations(examples: dict[str, Any]) -> dict[str, Any]:
    forms = _object(
        dataframe_records=_field("array", "An object for each row."),
        dataframe_split=_field("object", "`columns`, and `data` with a list for each row."),
        inputs=_field(["array", "object", "string"], "Texts, rows, or a list for each column."),
        instances=_field(["array", "object", "string"], "The same as `inputs`."),
        params=PARAMS.json_schema(),
    )
    content = {
        _JSON: {"schema": forms, "examples": examples},
        "text/csv": {"schema": {"type": "string"}},
    }
    return _operation("MLflow's scoring protocol. X-Model-Version names the version.", content)


def _operation(summary: str, content: dict[str, Any], **more: Any) -> dict[str, Any]:
    reason = _object(
        term=_field("string", "A word of the text."),
        column=_field("string", "Or a feature column."),
        weight=_field("number", "Positive if it counts for the class, and negative if against."),
        label=_field("string", "The class that is explained."),
    )
    prediction = _object(
        label=_field(["string", "null"], "Null if the answer is withheld."),
        labels=_field(["array", "null"], "For `label`, if multi-label.", items={"type": "string"}),
        withheld=_field("string", "Why there is no answer.", enum=["unsure", "unfamiliar"]),
        familiarity=_field("number", "The share of ordinary texts that are stranger than this."),
        scores=_field("object", "By class.", additionalProperties={"type": "number"}),
        explanation=_field("array", "With `explain`. The strongest first.", items=reason),
    )
    predictions = _field("array", "One for each row, in order.", items=prediction)
    error = _object(
        error_code={"type": "string"},
        message={"type": "string"},
        column=_field("string", "The column, if one of its values cannot be read."),
    )
    responses = {"200": _response("The answers.", _object(**more, predictions=predictions))}
    responses |= {status: _response(meaning, error) for status, meaning in _ERRORS.items()}
    body = {"required": True, "content": content}
    return {"summary": summary, "requestBody": body, "responses": responses}


def _example(summary: str, body: dict[str, Any]) -> dict[str, Any]:
    return {"summary": summary, "value": body}


def _response(meaning: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": meaning, "content": {_JSON: {"schema": schema}}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _field(kind: str | list[str], meaning: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": meaning, **more}
