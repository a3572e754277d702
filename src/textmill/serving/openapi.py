"""The OpenAPI description. Its request schemas come from the types that validate requests."""

from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import TypeAdapter

from textmill.data.inputs import Inputs
from textmill.serving.feedback import FeedbackItem, FeedbackReply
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
    "503": "The server is busy. Retry-After says when to try again.",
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


class _Served(NamedTuple):
    """What the examples need to know of a model."""

    inputs: Inputs
    multilabel: bool

    def bodies(self, suffix: str) -> dict[str, Any]:
        """Example requests for a path, by title. The last is the fullest."""
        row = self.inputs.example
        texts = [row[self.inputs.text[0]]]
        if suffix == "predict":
            return {
                "Texts": {"texts": texts},
                "Texts with ids": {"texts": texts, "ids": ["example-1"]},
                "Rows with every column": {"rows": [row]},
            }
        if suffix == "invocations":
            return {"Texts": {"inputs": texts}, "Rows": {"dataframe_records": [row]}}
        # A blank label is refused, so that sending an example unchanged stores nothing.
        label = {"labels": [""]} if self.multilabel else {"label": ""}
        return {
            "By id": {"feedback": [{"id": "example-1", **label}]},
            "A whole row": {"feedback": [{"row": row, **label}]},
        }


def describe_api(models: "dict[str, Model]", *, needs_key: bool) -> dict[str, Any]:
    """The description, with examples that `models` accept. With no models, they are generic."""
    served = {name: _Served(m.inputs, m.multilabel) for name, m in models.items()}
    served = served or {"NAME": _Served(Inputs(["text"]), multilabel=False)}
    parameter = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
    parameter["examples"] = {name: {"value": name} for name in served}
    paths: dict[str, Any] = {}
    operations = {"predict": _predict, "feedback": _feedback, "invocations": _invocations}
    for suffix, describe in operations.items():
        first = next(iter(served.values())).bodies(suffix)
        paths[f"/{suffix}"] = {"post": describe(_examples(first))}
        by_name = {name: [*each.bodies(suffix).values()][-1] for name, each in served.items()}
        named = describe(_examples(by_name)) | {"summary": "The same, for the model that you name."}
        paths[f"/models/{{name}}/{suffix}"] = {"post": named, "parameters": [parameter]}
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
    answer = _object(version=answered_by, predictions=_predictions())
    return _operation("Classify texts or rows.", content, answer)


def _feedback(examples: dict[str, Any]) -> dict[str, Any]:
    item = TypeAdapter(FeedbackItem).json_schema()  # on its own, so that there is no $ref
    items = _field("array", "All are stored, or none.", items=item)
    content = {_JSON: {"schema": _object(feedback=items), "examples": examples}}
    summary = (
        "Store the right labels, for the next training to learn from. Fill in a class before you "
        "send an example. A server that has only an exported folder cannot store labels."
    )
    errors = {"409": "An id was used for two different texts."}
    return _operation(summary, content, TypeAdapter(FeedbackReply).json_schema(), errors)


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
    summary = "MLflow's scoring protocol. X-Model-Version names the version."
    return _operation(summary, content, _object(predictions=_predictions()))


def _predictions() -> dict[str, Any]:
    reason = _object(
        term=_field("string", "A word of the text."),
        column=_field("string", "Or a feature column."),
        weight=_field("number", "Positive if it counts for the class, and negative if against."),
        label=_field("string", "The class that is explained."),
    )
    prediction = _object(
        label=_field(["string", "null"], "Null if the answer is withheld."),
        labels=_field(["array", "null"], "If multi-label.", items={"type": "string"}),
        withheld=_field("string", "Why there is no answer.", enum=["unsure", "unfamiliar"]),
        familiarity=_field("number", "The share of ordinary texts that are stranger than this."),
        scores=_field("object", "By class.", additionalProperties={"type": "number"}),
        explanation=_field("array", "With `explain`. The strongest first.", items=reason),
        id=_field(["string", "integer"], "Yours or a new one, while predictions are logged."),
        check=_field("boolean", "Drawn at random for checking. Send its label, even if right."),
    )
    return _field("array", "One for each row, in order.", items=prediction)


def _operation(
    summary: str,
    content: dict[str, Any],
    answer: dict[str, Any],
    more_errors: dict[str, str] | None = None,
) -> dict[str, Any]:
    error = _object(
        error_code={"type": "string"},
        message={"type": "string"},
        column=_field("string", "The column, if one of its values cannot be read."),
    )
    errors = sorted((_ERRORS | (more_errors or {})).items())
    responses = {"200": _response("Success.", answer)}
    responses |= {status: _response(meaning, error) for status, meaning in errors}
    body = {"required": True, "content": content}
    return {"summary": summary, "requestBody": body, "responses": responses}


def _examples(bodies: dict[str, Any]) -> dict[str, Any]:
    return {title: {"summary": title, "value": body} for title, body in bodies.items()}


def _response(meaning: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": meaning, "content": {_JSON: {"schema": schema}}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _field(kind: str | list[str], meaning: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": meaning, **more}
