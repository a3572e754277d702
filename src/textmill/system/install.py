"""Which distribution is running: `textmill`, or `textmill-light`, which only predicts."""

from pathlib import Path

from textmill.errors import MissingExtraError

# The light distribution keeps its files in a folder of its own, so that the two share none.
IS_LIGHT = Path(__file__).parents[2].name == "textmill_light"


def release() -> str:
    """The version of the distribution that is running."""
    from importlib.metadata import version

    return version("textmill-light" if IS_LIGHT else "textmill")


def require_full_install(purpose: str) -> None:
    """Raise `MissingExtraError` in the light distribution."""
    if IS_LIGHT:
        raise MissingExtraError(
            f"{purpose} needs the full `textmill` package. This is `textmill-light`, which only "
            "predicts and serves. The two can be installed side by side."
        )
