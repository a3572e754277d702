"""The parsed form of a prediction request, and the parser for `/predict`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from textmill.config.limits import MAX_REQUEST_ROWS
from textmill.errors import InputError
from textmill.feedback.records import check_id
from textmill.serving.errors import RequestError

if TYPE_CHECKING:
    from textmill.data.inputs import Inputs

T = TypeVar("T")
# Bounds memory: a value of three bytes in the body takes about sixty once it is parsed.
MAX_SEPARATORS = 2_500_000


class Options(NamedTuple):
    """A request's `Params`, with the defaults filled in."""

    top_k: int | None = None
    min_confidence: float = 0.0
    explain: bool | str = False  # or the class to explain


class PredictRequest(NamedTuple):
    """The rows to classify and the options, whichever endpoint they came from."""

    field: str  # the name of the field that held the rows, for error messages
    rows: Sequence[Any]  # texts, or mappings of column names to values
    options: Options
    fill_missing: bool = False
    log: bool = True
    ids: Sequence[str | int] | None = None  # the client's, one for each row

    def rows_for(self, inputs: "Inputs") -> Sequence[Any]:
        """The rows as the model gets them: with missing features filled in, if that was asked."""
        return [*map(inputs.filled_in, self.rows)] if self.fill_missing else self.rows


@with_config(ConfigDict(strict=True))
class Params(TypedDict, total=False):
    """Options that shape the answer."""

    top_k: Annotated[
        int | None, Field(ge=1, description="Give only this many scores, the best first.")
    ]
    min_confidence: Annotated[
        float, Field(ge=0, le=1, description="Withhold a label whose score is lower than this.")
    ]
    explain: Annotated[bool, Field(description="Name the words that drove each answer.")]
    explain_label: Annotated[
        str, Field(min_length=1, description="Explain this class, in place of the answer.")
    ]


@with_config(ConfigDict(strict=True, extra="forbid"))
class PredictBody(Params, total=False):
    """Give either `texts` or `rows`."""

    texts: Annotated[list[str], Field(fail_fast=True, description="The texts to classify.")]
    rows: Annotated[
        list[dict[str, Any]],
        Field(fail_fast=True, description="Objects that hold each column that the model reads."),
    ]
    ids: Annotated[
        list[str | int],
        Field(fail_fast=True, description="An id for each text or row, for `/feedback` to name."),
    ]
    fill_missing: Annotated[
        bool, Field(description="Fill in the feature columns that a row lacks, as for `texts`.")
    ]
    log: Annotated[bool, Field(description="If false, keep these rows out of the prediction log.")]


PREDICT_BODY = TypeAdapter(PredictBody)
_FIELDS = PredictBody.__annotations__.keys()


def parse_predict(body: bytes) -> PredictRequest:
    sent = json_object(body)
    if not sent.keys() <= _FIELDS:
        unknown = next(name for name in sent if name not in _FIELDS)
        raise RequestError(400, f"{unknown!r:.80} is not a field. They are {', '.join(_FIELDS)}.")
    if ("texts" in sent) == ("rows" in sent):
        raise RequestError(400, 'Give either "texts" or "rows", as in {"texts": ["Hello"]}.')
    field = "texts" if "texts" in sent else "rows"
    if isinstance(sent[field], list):
        check_rows(field, len(sent[field]))
    given = validated(PREDICT_BODY, sent)
    fill_missing = field == "rows" and given.get("fill_missing", False)
    if (ids := given.get("ids")) is not None:
        _check_ids(ids, len(sent[field]))
    return PredictRequest(
        field, sent[field], to_options(given), fill_missing, given.get("log", True), ids
    )


def read_id(sent: str | int) -> str:
    """An id as it is logged and stored, so that 7 and "7" are the same."""
    if isinstance(sent, int) and sent.bit_length() > 63:
        raise InputError(f"Send an id as large as {sent} as a string.")
    id = str(sent).strip()
    check_id(id)
    return id


def _check_ids(ids: list[str | int], rows: int) -> None:
    if len(ids) != rows:
        raise RequestError(400, f"ids: give one for each row. There are {len(ids)} for {rows}.")
    try:
        for id in ids:
            read_id(id)
    except InputError as error:
        raise RequestError(400, f"ids: {error}") from None


def to_options(params: Params) -> Options:
    explain = params.get("explain_label", params.get("explain", False))
    return Options(params.get("top_k"), params.get("min_confidence", 0.0), explain)


def json_object(body: bytes) -> dict[str, Any]:
    check_separators(body)
    try:  # unlike orjson, this takes the NaN that Python writes for a missing value
        sent = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
    except ValueError as error:
        raise RequestError(400, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(sent, dict):
        raise RequestError(400, f"The body must be a JSON object, not {body[:40]!r}.")
    return sent


def validated(schema: TypeAdapter[T], sent: object) -> T:
    """Return `sent` if it fits the schema, or else raise a 400 that names the bad field."""
    try:
        return schema.validator.validate_python(sent)  # type: ignore[no-any-return]
    except ValidationError as error:
        first = error.errors()[0]
        steps = (step for step in first["loc"] if step != "str")  # a union's first choice
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
        message = f"{place or 'params'}: {first['msg']}, not {first['input']!r:.80}."
        raise RequestError(400, message) from None


def check_rows(field: str, count: int) -> None:
    if count > MAX_REQUEST_ROWS:
        raise RequestError(
            413, f"{field}: a request may hold {MAX_REQUEST_ROWS:,} rows. Send them in several."
        )


def check_separators(body: bytes) -> None:
    """Refuse a body with too many values, before it is parsed."""
    if len(body) > MAX_SEPARATORS and sum(map(body.count, b",[{")) > MAX_SEPARATORS:
        raise RequestError(
            413,
            f"A body may hold {MAX_SEPARATORS:,} commas and brackets. Send fewer rows or columns.",
        )
