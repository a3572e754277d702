"""Which distribution is running: `textmill`, or `textmill-light`, which only predicts."""

import importlib.util
from pathlib import Path

from textmill.errors import MissingExtraError

# The light distribution keeps its files in a folder of its own, so that the two share none.
IS_LIGHT = Path(__file__).parents[2].name == "textmill_light"
COMMAND = "textmill-light" if IS_LIGHT else "textmill"  # also the distribution's name
# The modules that the light distribution leaves to its extras. See light/pyproject.toml.
LIGHT_EXTRAS = {
    "httpx": "files",
    "lightgbm": "trees",
    "nltk": "nltk",
    "openpyxl": "files",
    "pyarrow": "files",
    "tashaphyne": "arabic",
    "yaml": "files",
}


def release() -> str:
    """The version of the distribution that is running."""
    from importlib.metadata import version

    return version(COMMAND)


def require_full_install(purpose: str) -> None:
    """Raise `MissingExtraError` in the light distribution."""
    if IS_LIGHT:
        raise MissingExtraError(
            f"{purpose} needs the full `textmill` package. This is `textmill-light`, which only "
            "predicts and serves. The two can be installed side by side."
        )


def require_light_extra(module: str, purpose: str) -> None:
    """Raise `MissingExtraError` if the light distribution lacks this module, saying what has it."""
    if IS_LIGHT and importlib.util.find_spec(module) is None:
        if module not in LIGHT_EXTRAS:
            require_full_install(purpose)
        extra = LIGHT_EXTRAS[module]
        raise MissingExtraError(
            f"{purpose} needs {module}, which is in the `{extra}` extra of textmill-light. "
            f"In a checkout, install it with: pip install './light[{extra}]'"
        )
