"""Reads NLTK's data files, fetching a package the first time that it is needed."""

import queue
import threading
from typing import Any

from textmill.errors import InputError
from textmill.system.environment import download_folder

_DOWNLOAD_SECONDS = 120
_CACHE = "nltk_data"


def read_nltk_file(package: str, name: str) -> bytes:
    """The file `name` in a package such as `corpora/stopwords`."""
    folder = _find(package) or _fetch(package)
    try:
        with folder.join(name).open() as file:
            return bytes(file.read())
    except (OSError, ValueError) as error:
        raise InputError(f"NLTK's {package} data, in {folder}, has no {name!r}.") from error


def _find(package: str) -> Any:
    import nltk

    if (cache := download_folder(_CACHE)) and str(cache) not in nltk.data.path:
        nltk.data.path.append(str(cache))
    try:
        return nltk.data.find(f"{package}/")  # with the slash, it looks inside zip files too
    except LookupError:
        return None


def _fetch(package: str) -> Any:
    name = package.rpartition("/")[2]
    outcome: queue.SimpleQueue[str] = queue.SimpleQueue()
    # The downloader has no overall time limit, and a daemon thread can be left behind.
    threading.Thread(target=lambda: outcome.put(_download(name)), daemon=True).start()
    try:
        fault = outcome.get(timeout=_DOWNLOAD_SECONDS)
    except queue.Empty:
        fault = f"no answer in {_DOWNLOAD_SECONDS} seconds"
    if folder := _find(package):
        return folder
    raise InputError(
        f"This job needs NLTK's {name} data, which could not be downloaded ({fault}). "
        f"Run `python -m nltk.downloader -d FOLDER {name}` where there is a connection, "
        "and set NLTK_DATA to that folder."
    )


def _download(name: str) -> str:
    """Download a package. Returns the error message, or "" if all went well."""
    from nltk.downloader import Downloader, ErrorMessage

    try:
        cache = download_folder(_CACHE)
        messages = Downloader(download_dir=cache and str(cache)).incr_download(name)
        return "; ".join(str(m.message) for m in messages if isinstance(m, ErrorMessage))
    except Exception as error:  # a proxy's page in place of the index, a folder we cannot write
        return str(error)
