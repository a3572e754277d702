"""The search space: the defaults, overridden by a job's `search` and `variants`.

A key holds one value, a list of choices (the first is tried first), or `{low, high, log}`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import optuna
from pydantic import ValidationError

from textmill.config.reading import Settings, settings_error
from textmill.errors import InputError
from textmill.models.base import Parameter
from textmill.training.candidate import Candidate
from textmill.training.families import FAMILIES

_KEYS = [key for key in Candidate.model_fields if key not in ("params", "encoded")]
_LIST_KEYS = ("steps", "lexicons", "column_parts")  # their choices are lists of lists
_INTEGER_KEYS = {"k", "pca", "max_terms"} | {
    key
    for family in FAMILIES.values()
    for key, parameter in family.parameters.items()
    if parameter.is_integer
}
_DEFAULTS = Candidate().model_dump()


class Range(Settings):
    low: float
    high: float
    log: bool = False


Dimension = list[Any] | Range
# Given a dimension's name in the study, its key, the dimension and the default, picks a value.
_Pick = Callable[[str, str, Dimension, Any], Any]


@dataclass(frozen=True)
class Space:
    """For each variant, the values that each key may take."""

    variants: dict[str, dict[str, Dimension]]

    @classmethod
    def of(cls, variants: Mapping[str, Mapping[str, Any]]) -> "Space":
        """The space of these settings. Raises InputError if any choice or bound is invalid."""
        space = cls(
            {
                name: {key: _dimension(key, value) for key, value in settings.items()}
                for name, settings in variants.items()
            }
        )
        space.corners()
        return space

    def suggest(self, trial: optuna.Trial) -> tuple[str, Candidate]:
        def pick(name: str, key: str, dimension: Dimension, default: Any) -> Any:
            if isinstance(dimension, list):
                choices = {_label(choice): choice for choice in dimension}
                return choices[trial.suggest_categorical(name, list(choices))]
            low, high, log = dimension.low, dimension.high, dimension.log
            if key in _INTEGER_KEYS:
                return trial.suggest_int(name, int(low), int(high), log=log)
            return trial.suggest_float(name, low, high, log=log)

        return self._choose(pick)

    def nearest(self, wanted: Mapping[str, Any]) -> tuple[dict[str, Any], Candidate]:
        """The study parameters, and the candidate, that come closest to the wanted settings."""
        parameters: dict[str, Any] = {}

        def pick(name: str, key: str, dimension: Dimension, default: Any) -> Any:
            if isinstance(dimension, list):
                choices = {_label(choice): choice for choice in dimension}
                is_allowed = key in wanted and _label(wanted[key]) in choices
                parameters[name] = _label(wanted[key] if is_allowed else dimension[0])
                return choices[parameters[name]]
            value = wanted.get(key, default)
            value = float(value) if isinstance(value, int | float) else dimension.high
            value = min(max(value, dimension.low), dimension.high)
            parameters[name] = int(value) if key in _INTEGER_KEYS else value
            return parameters[name]

        return parameters, self._choose(pick)[1]

    def corners(self) -> list[Candidate]:
        """Candidates that, between them, hold every choice and the ends of every range."""
        return [
            self.nearest({"variant": variant, "model": model, key: value})[1]
            for variant, dimensions in self.variants.items()
            for model in _values(dimensions.get("model", [None]))
            for key, dimension in dimensions.items()
            for value in _values(dimension)
        ]

    def _choose(self, pick: _Pick) -> tuple[str, Candidate]:
        def value(name: str, key: str, dimension: Dimension, default: Any = None) -> Any:
            fixed = isinstance(dimension, list) and len(dimension) == 1
            return _values(dimension)[0] if fixed else pick(name, key, dimension, default)

        variant = value("variant", "variant", list(self.variants))
        dimensions = self.variants[variant]
        prefix = f"{variant}: " if len(self.variants) > 1 else ""  # Optuna needs distinct names
        settings = {
            key: value(prefix + key, key, dimension, _DEFAULTS[key])
            for key, dimension in dimensions.items()
            if key in _DEFAULTS
        }
        model = settings.get("model", _DEFAULTS["model"])
        if model not in FAMILIES:
            raise InputError(f"There is no model {model!r}. Choose from: {', '.join(FAMILIES)}.")
        params = {}
        for key, parameter in FAMILIES[model].parameters.items():
            dimension = dimensions.get(key) or _default_dimension(parameter)
            chosen = value(f"{prefix}{model}.{key}", key, dimension, parameter.default)
            params[key] = parameter.parse(key, chosen)
        try:
            return variant, Candidate(**settings, params=params)
        except ValidationError as error:
            raise settings_error(error, Candidate, "The search") from None


def check_keys(settings: Mapping[str, Any]) -> None:
    known = _KEYS + [key for family in FAMILIES.values() for key in family.defaults]
    for key in settings.keys() - set(known):
        close = get_close_matches(key, known, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The keys are: {', '.join(known)}."
        raise InputError(f"A search has no key {key!r}. {advice}")


def _dimension(key: str, value: Any) -> Dimension:
    if isinstance(value, dict):
        try:
            bounds = Range(**value)
        except ValidationError as error:
            raise settings_error(error, Range, f"The range of {key}") from None
        if bounds.low > bounds.high or (bounds.log and bounds.low <= 0):
            raise InputError(f"The range of {key} needs low <= high, and low > 0 with `log`.")
        return bounds
    if key in _LIST_KEYS:
        value = [] if value is None else value if isinstance(value, list) else [value]
        return value if value and all(isinstance(each, list) for each in value) else [value]
    return (value or [None]) if isinstance(value, list) else [value]


def _default_dimension(parameter: Parameter) -> Dimension:
    if parameter.search_range is None:
        return [parameter.default]
    low, high = parameter.search_range
    return Range(low=low, high=high, log=True)


def _values(dimension: Dimension) -> list[Any]:
    return dimension if isinstance(dimension, list) else [dimension.low, dimension.high]


def _label(choice: Any) -> str:
    """A choice as text, since a study stores only plain values and YAML gives numbers as text."""
    return choice if isinstance(choice, str) else json.dumps(choice, ensure_ascii=False)
