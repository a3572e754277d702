"""Downloads a model's files from Hugging Face, and explains what went wrong if it cannot."""

import logging
import os
from functools import partial
from http import HTTPStatus
from pathlib import Path

from textmill.errors import InputError, UnavailableError
from textmill.system.environment import download_folder

# The commits of the default encoders that were measured. Any other model is taken at its newest.
PINNED = {
    "intfloat/e5-base-v2": "f52bf8ec8c7124536f0efb74aca902b2995e5bcd",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": (
        "4328cf26390c98c5e3c738b4460a05b95f4911f5"
    ),
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
}
_HUB_SECONDS = 4  # to list a model's files; a download itself waits as long as HF_HUB_* allow
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class HubRefusalError(InputError):
    """The hub answered, but has no such model or will not serve it."""


def unwritable_cache(folder: Path, error: OSError) -> UnavailableError:
    """The error for a cache that is read-only or full."""
    return UnavailableError(
        f"The encoder cannot be saved in {folder} ({error.strerror}). "
        "Set TEXTMILL_CACHE to a folder that can be written."
    )


def download(
    name: str, files: tuple[str, ...], formats: tuple[str, ...], *, dry_run: bool = False
) -> Path:
    """Download a model's pinned or newest commit, and return its folder.

    It fetches each of `files` that exists, and the first of the weight files in `formats` that
    does. If the download fails, an earlier one is used. A `dry_run` fetches no file, but raises
    the same errors.
    """
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError, HTTPError  # type: ignore[attr-defined]

    hub.logging.set_verbosity(logging.ERROR)
    # Files that are already in Hugging Face's own cache are used, wherever new ones go.
    shared = Path(hub.constants.HF_HUB_CACHE)
    caches = [download_folder("huggingface") or shared, shared]
    if caches[0] != shared:
        os.environ.setdefault("HF_XET_CACHE", str(caches[0] / "xet"))
    fetch = partial(_download_commit, name, files, formats, caches, dry_run=dry_run)
    try:
        try:
            return fetch(use_token=True)
        except OSError as error:
            if not _refusal(error):
                raise
            # The hub refuses an expired token even for a public model, which needs none.
            return fetch(use_token=False)
    except HFValidationError as error:
        raise HubRefusalError(
            f"The encoder {name!r} is neither a folder nor a model's name. Check `encoder`."
        ) from error
    except (OSError, HTTPError, ValueError) as error:  # ValueError: a proxy's page, and not JSON
        if earlier := _earlier_download(name, formats, caches):
            return earlier
        if status := _refusal(error):
            raise HubRefusalError(
                f"Hugging Face does not serve {name} to this machine ({status} {status.phrase}). "
                "The name may be wrong, the model may need a valid HF_TOKEN, or a proxy may "
                "block it."
            ) from error
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise unwritable_cache(caches[0], error) from error
        raise UnavailableError(
            f"The encoder {name} is not on this machine, and Hugging Face cannot be reached "
            f"({type(error).__name__})."
        ) from error


def _download_commit(
    name: str,
    files: tuple[str, ...],
    formats: tuple[str, ...],
    caches: list[Path],
    *,
    use_token: bool,
    dry_run: bool,
) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    token = None if use_token else False  # with None, the library sends the user's token, if any
    try:
        model = hub.model_info(name, revision=PINNED.get(name), timeout=_HUB_SECONDS, token=token)
    except OSError as error:
        if name not in PINNED or _refusal(error) != HTTPStatus.NOT_FOUND:
            raise
        # A mirror may hold only the main branch.
        model = hub.model_info(name, timeout=_HUB_SECONDS, token=token)
    listed = {file.rfilename for file in model.siblings or ()}
    wanted = [file for file in files if file in listed]
    wanted += [file for file in formats if file in listed][:1]
    folders = [_snapshots(cache, name) / str(model.sha) for cache in caches]
    for folder in folders:
        if dry_run or all((folder / file).is_file() for file in wanted):
            return folder
    with disable_progress_bars():
        for file in wanted:
            hub.hf_hub_download(name, file, revision=model.sha, cache_dir=caches[0], token=token)
    return folders[0]


def _earlier_download(name: str, formats: tuple[str, ...], caches: list[Path]) -> Path | None:
    """The folder of a complete earlier download: the pinned commit's, or else the newest.

    The weights are downloaded last, so a folder that has them is complete.
    """
    folders = [folder for cache in caches for folder in _snapshots(cache, name).glob("*")]
    complete = [folder for folder in folders if any((folder / f).is_file() for f in formats)]
    pinned = [folder for folder in complete if folder.name == PINNED.get(name)]
    return max(pinned or complete, key=lambda folder: folder.stat().st_mtime, default=None)


def _snapshots(cache: Path, name: str) -> Path:
    return cache / f"models--{name.replace('/', '--')}" / "snapshots"


def _refusal(error: Exception) -> HTTPStatus | None:
    """The status with which the hub refused a request, if that is what caused `error`."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status = getattr(response, "status_code", None)
    return HTTPStatus(status) if status in _REFUSALS else None
