"""How every task here is declared."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from textmill.errors import UnavailableError
from textmill.monitoring.redaction import RedactedError, redacted_errors

P = ParamSpec("P")
R = TypeVar("R")
_RETRY_DELAYS: list[float] = [2, 8]


def step(name: str, *, retry: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A Prefect task that is handed its arguments untouched, and whose result is not stored.

    Prefect would otherwise walk and hash every text in them, which takes seconds. With `retry`,
    a passing fault is tried again; bad data never is. Exceptions come out as `RedactedError`.
    """

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            get_run_logger().info(f"Starting the step '{name}'.")
            with redacted_errors(name):
                return function(*args, **kwargs)

        declared: Any = task(
            name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(_RETRY_DELAYS) if retry else 0,
            retry_delay_seconds=_RETRY_DELAYS,
            retry_condition_fn=_is_passing_fault,
        )(run)

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            result: R = declared(*map(quote, args), **{k: quote(v) for k, v in kwargs.items()})
            return result

        return call

    return declare


def _is_passing_fault(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.data, RedactedError) and isinstance(
        state.data.original, UnavailableError
    )
