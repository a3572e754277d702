"""A 0/1 label worked out from other columns, such as `likes_count + retweets_count > 50`."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from textmill.arrays import Array, Floats
from textmill.config.reading import ReadOptions
from textmill.data.column_names import match_column
from textmill.data.columns import infer_kind, parse_column
from textmill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MAX_CHARACTERS = 500
_OPERATIONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Name, ast.Load, *_OPERATIONS)


class LabelRule:
    """A condition on a row's columns. It is interpreted here, and never run as Python."""

    def __init__(self, expression: str) -> None:
        self.expression = expression
        self._condition = _parse(expression)
        names = [node for node in ast.walk(self._condition) if isinstance(node, ast.Name)]
        names.sort(key=lambda node: (node.lineno, node.col_offset))
        self.columns = list(dict.fromkeys(node.id for node in names))
        if not self.columns:
            raise _rule_error(expression, "names no column")

    def apply(self, frame: "pd.DataFrame", options: ReadOptions) -> list[str]:
        """For each row "1" or "0", or "" (not labelled yet) if a cell that is needed is blank."""
        rows = self._evaluation(frame, options)
        with np.errstate(all="ignore"):
            holds = rows.number(self._condition) != 0
        labels: list[str] = np.where(rows.unknown, "", np.where(holds, "1", "0")).tolist()
        return labels

    def margins(self, frame: "pd.DataFrame", options: ReadOptions) -> Floats | None:
        """Each row's left side minus its right side, or None unless the rule is one inequality."""
        match self._condition:
            case ast.Compare(left, [sign], [right]) if not _is_equality(sign):
                rows = self._evaluation(frame, options)
                with np.errstate(all="ignore"):
                    return np.asarray(np.nan_to_num(rows.number(left) - rows.number(right)))
        return None

    def _evaluation(self, frame: "pd.DataFrame", options: ReadOptions) -> "_Evaluation":
        cells = {}
        for name in self.columns:
            if (found := match_column(name, frame.columns)) is None:
                raise InputError(
                    f"The label rule needs the column {name!r}, but the columns are {list(frame)}."
                )
            cells[name] = frame[found].tolist()
        return _Evaluation(cells, len(frame), options)


class _Evaluation:
    """Evaluates a rule for all rows at once. `unknown` marks the rows that have no answer."""

    def __init__(self, cells: Mapping[str, list[str]], rows: int, options: ReadOptions) -> None:
        self._cells = cells
        self._options = options
        self.unknown = np.zeros(rows, dtype=bool)

    def number(self, node: ast.expr) -> Array:
        values = np.asarray(self._value(node), dtype=np.float64)
        self.unknown |= np.isnan(values)  # a blank cell, or 0 / 0
        return values

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return parse_column(name, self._cells[name], "number", self._options)
            case ast.UnaryOp(sign, operand):
                return _OPERATIONS[type(sign)](self.number(operand))
            case ast.BinOp(left, sign, right):
                return _OPERATIONS[type(sign)](self.number(left), self.number(right))
            case ast.BoolOp(word, operands):
                return reduce(_OPERATIONS[type(word)], map(self.number, operands))
            case ast.Compare(left, signs, rights):
                steps = map(self._compare, [left, *rights], signs, rights)
                return reduce(np.logical_and, steps)
        return ast.literal_eval(node)

    def _compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Any:
        as_texts = _is_string(left) or _is_string(right)
        if _is_equality(sign) and isinstance(left, ast.Name) and isinstance(right, ast.Name):
            as_texts = infer_kind(left.id, self._cells[left.id]) != "number"
        read = self._text if as_texts else self.number
        return _OPERATIONS[type(sign)](read(left), read(right))

    def _text(self, node: ast.expr) -> Any:
        if not isinstance(node, ast.Name):
            return ast.literal_eval(node)
        texts = parse_column(node.id, self._cells[node.id], "category", self._options)
        self.unknown |= texts == ""
        return texts


def _parse(expression: str) -> ast.expr:
    """The rule's syntax tree. Raises `InputError` for anything that a rule may not use."""
    if len(expression) > _MAX_CHARACTERS:
        raise _rule_error(expression, f"is over {_MAX_CHARACTERS} characters")
    try:
        condition = ast.parse(expression.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise _rule_error(expression, "cannot be parsed") from None
    strings: list[ast.AST] = []  # allowed only beside a column, with == or !=
    for node in ast.walk(condition):
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and _is_equality(node.ops[0]):
            sides = [node.left, *node.comparators]
            if any(isinstance(side, ast.Name) for side in sides):
                strings += filter(_is_string, sides)
        is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
        if not (isinstance(node, _SYNTAX) or is_number or node in strings):
            raise _rule_error(
                expression, f"cannot use {ast.unparse(node) or type(node).__name__} there"
            )
    is_negation = isinstance(condition, ast.UnaryOp) and isinstance(condition.op, ast.Not)
    if not (isinstance(condition, ast.Compare | ast.BoolOp) or is_negation):
        raise _rule_error(expression, "is not a condition")
    return condition


def _is_string(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_equality(sign: ast.cmpop) -> bool:
    return isinstance(sign, ast.Eq | ast.NotEq)


def _rule_error(expression: str, fault: str) -> InputError:
    return InputError(
        f"The label rule {expression[:120]!r} {fault}. A rule is made of columns, numbers, "
        "arithmetic, comparisons, `and`, `or`, `not` and column == 'text', as in: "
        "likes + retweets > 50 and language == 'en'"
    )
