"""The `step` decorator, which declares each of textmill's Prefect tasks."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from textmill.errors import UnavailableError
from textmill.monitoring.redaction import redacted_errors

P = ParamSpec("P")
R = TypeVar("R")
_RETRY_DELAYS: list[float] = [2, 8]


def step(name: str, *, retry: bool = False) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare a Prefect task whose result is not cached or stored.

    With `retry`, it is tried again after an `UnavailableError`. Any exception leaves it as a
    `RedactedError`, so that Prefect records none of the user's data.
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
            retry_condition_fn=_is_temporary,
        )(run)

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            # Without `quote`, Prefect walks every text in the arguments, which takes seconds.
            result: R = declared(*map(quote, args), **{k: quote(v) for k, v in kwargs.items()})
            return result

        return call

    return declare


def _is_temporary(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(getattr(state.data, "original", None), UnavailableError)
