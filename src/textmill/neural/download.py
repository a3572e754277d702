"""Downloads a model's files from Hugging Face, and explains what went wrong if it cannot."""

import logging
import os
from http import HTTPStatus
from pathlib import Path

from textmill.errors import InputError, UnavailableError
from textmill.system.environment import download_folder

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


def download(name: str, files: tuple[str, ...], formats: tuple[str, ...]) -> Path:
    """A folder with those of `files` that the model has, and the first of its weight `formats`.

    It holds the model's newest commit or, if that cannot be downloaded, an earlier download.
    """
    import huggingface_hub as hub
    from huggingface_hub.errors import HFValidationError, HTTPError  # type: ignore[attr-defined]

    hub.logging.set_verbosity(logging.ERROR)
    # Files that are already in Hugging Face's own cache are used, wherever new ones go.
    shared = Path(hub.constants.HF_HUB_CACHE)
    caches = [download_folder("huggingface") or shared, shared]
    if caches[0] != shared:
        os.environ.setdefault("HF_XET_CACHE", str(caches[0] / "xet"))
    try:
        try:
            return _newest_commit(name, files, formats, caches, use_token=True)
        except OSError as error:
            if not _refusal(error):
                raise
            # The hub refuses an expired token even for a public model, which needs none.
            return _newest_commit(name, files, formats, caches, use_token=False)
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


def _newest_commit(
    name: str, files: tuple[str, ...], formats: tuple[str, ...], caches: list[Path], use_token: bool
) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    token = None if use_token else False  # with None, the library sends the user's token, if any
    model = hub.model_info(name, timeout=_HUB_SECONDS, token=token)
    listed = {file.rfilename for file in model.siblings or ()}
    wanted = [file for file in files if file in listed]
    wanted += [file for file in formats if file in listed][:1]
    folders = [_snapshots(cache, name) / str(model.sha) for cache in caches]
    for folder in folders:
        if all((folder / file).is_file() for file in wanted):
            return folder
    with disable_progress_bars():
        for file in wanted:
            hub.hf_hub_download(name, file, revision=model.sha, cache_dir=caches[0], token=token)
    return folders[0]


def _earlier_download(name: str, formats: tuple[str, ...], caches: list[Path]) -> Path | None:
    """The newest folder that has weights. They are downloaded last, so it is complete."""
    folders = [folder for cache in caches for folder in _snapshots(cache, name).glob("*")]
    complete = [folder for folder in folders if any((folder / f).is_file() for f in formats)]
    return max(complete, key=lambda folder: folder.stat().st_mtime, default=None)


def _snapshots(cache: Path, name: str) -> Path:
    return cache / f"models--{name.replace('/', '--')}" / "snapshots"


def _refusal(error: Exception) -> HTTPStatus | None:
    """The status with which the hub refused a request, if that is what caused `error`."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status = getattr(response, "status_code", None)
    return HTTPStatus(status) if status in _REFUSALS else None
