"""Turns what MLflow and its drivers raise into errors that a user can act on."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.system.environment import without_secrets

MISSING = "RESOURCE_DOES_NOT_EXIST"
EXISTS = "RESOURCE_ALREADY_EXISTS"
FORBIDDEN = "PERMISSION_DENIED"

_LIBRARIES = {"mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3", "botocore", "boto3"}
_TRANSIENT = {"ConnectionError", "Timeout", "RetryError", "HTTPClientError", "OperationalError"}
_REFUSED = {"UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED"}


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    """Suppress an MLflow error that has this error code."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def explain(error: Exception, place: str) -> TextmillError | None:
    """The error to show if the store at `place` failed. None for any other error, such as a bug."""
    kinds = type(error).__mro__
    if not (OSError in kinds or any(k.__module__.split(".")[0] in _LIBRARIES for k in kinds)):
        return None
    causes = list(_causes(error))
    place = without_secrets(place)
    if any(map(_is_disk_full, causes)):
        return TextmillError(
            f"The disk is full, so nothing more was written to the store at {place}. "
            "Free some space; `textmill prune` shows what can go."
        )
    # Requests for files fail with an HTTP status, and the others with one of MLflow's codes.
    status = getattr(getattr(error, "response", None), "status_code", None)
    code = getattr(error, "error_code", None)
    if code == FORBIDDEN or status == HTTPStatus.FORBIDDEN:
        return InputError(
            f"The store at {place} does not allow this user to do that. Training needs the EDIT "
            "permission on the model and on its experiment, and pruning needs MANAGE. "
            "Ask the person who first trained the model, or an administrator."
        )
    if code in _REFUSED or status == HTTPStatus.UNAUTHORIZED:
        return InputError(
            f"The store at {place} refused access. Check MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if any(map(_is_transient, causes)):
        return UnavailableError(f"The store at {place} cannot be reached: {_summary(causes[-1])}")
    return TextmillError(f"The store at {place} cannot be used: {_summary(error)}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_disk_full(error: BaseException) -> bool:
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    short_write = isinstance(error, OSError) and " requested and " in str(error)  # from NumPy
    return full or short_write or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL"


def _is_transient(error: BaseException) -> bool:
    if getattr(error, "error_code", None) == "TEMPORARILY_UNAVAILABLE":
        return True  # MLflow's server is up, and its database is not
    module = type(error).__module__
    if module.startswith("sqlite3"):
        return "locked" in str(error)
    # SQLAlchemy also calls a read-only file an OperationalError, so its driver's error decides.
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return not module.startswith("sqlalchemy") and bool(kinds & _TRANSIENT)


def _summary(error: BaseException) -> str:
    return without_secrets(str(error).strip()).partition("\n")[0][:400]
