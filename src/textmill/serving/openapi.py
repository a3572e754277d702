"""The OpenAPI description. Its request schemas come from the types that validate requests."""

from importlib.metadata import version
from typing import Any

from textmill.serving.invocations import PARAMS
from textmill.serving.requests import PREDICT_BODY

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
    "/models": "Each model's version, classes and input columns.",
    "/metrics": "Prometheus metrics, summed over the workers.",
}


def describe_api(*, needs_key: bool) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    for suffix, operation in {"predict": _predict(), "invocations": _invocations()}.items():
        paths[f"/{suffix}"] = {"post": operation}
        paths[f"/models/{{name}}/{suffix}"] = {"post": operation, "parameters": [name]}
    for path, summary in (_PRIVATE | _PUBLIC).items():
        operation = {"summary": summary, "responses": {"200": {"description": "OK"}}}
        paths[path] = {"get": operation | ({"security": []} if path in _PUBLIC else {})}
    return {
        "openapi": "3.1.0",
        "info": {"title": "textmill", "version": version("textmill")},
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}] if needs_key else [],
    }


def _predict() -> dict[str, Any]:
    example = {"texts": ["Where is my parcel?"], "top_k": 3}
    content = {_JSON: {"schema": PREDICT_BODY.json_schema(), "example": example}}
    answered_by = _field("integer", "The version that answered.")
    return _operation("Classify texts or rows.", content, version=answered_by)


def _invocations() -> dict[str, Any]:
    forms = _object(
        dataframe_records=_field("array", "An object for each row."),
        dataframe_split=_field("object", "`columns`, and `data` with a list for each row."),
        inputs=_field(["array", "object", "string"], "Texts, rows, or a list for each column."),
        instances=_field(["array", "object", "string"], "The same as `inputs`."),
        params=PARAMS.json_schema(),
    )
    content = {
        _JSON: {"schema": forms, "example": {"inputs": ["Where is my parcel?"]}},
        "text/csv": {"schema": {"type": "string"}},
    }
    return _operation("MLflow's scoring protocol. X-Model-Version names the version.", content)


def _operation(summary: str, content: dict[str, Any], **more: Any) -> dict[str, Any]:
    reason = _object(term={"type": "string"}, column={"type": "string"}, weight={"type": "number"})
    prediction = _object(
        label=_field(["string", "null"], "Null if the answer is withheld."),
        labels=_field(["array", "null"], "For `label`, if multi-label.", items={"type": "string"}),
        withheld=_field("string", "Why there is no answer.", enum=["unsure", "unfamiliar"]),
        familiarity=_field("number", "The share of ordinary texts that are stranger than this."),
        scores=_field("object", "By class.", additionalProperties={"type": "number"}),
        explanation=_field("array", "A positive weight supports the label.", items=reason),
    )
    predictions = _field("array", "One for each row, in order.", items=prediction)
    error = _object(error_code={"type": "string"}, message={"type": "string"})
    responses = {"200": _response("The answers.", _object(**more, predictions=predictions))}
    responses |= {status: _response(meaning, error) for status, meaning in _ERRORS.items()}
    body = {"required": True, "content": content}
    return {"summary": summary, "requestBody": body, "responses": responses}


def _response(meaning: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": meaning, "content": {_JSON: {"schema": schema}}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _field(kind: str | list[str], meaning: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": meaning, **more}
