"""Posts to a job's Slack-compatible webhook, and remembers which alarms have been raised."""

import hashlib
import html
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from textmill.config.job import Event, Job
from textmill.errors import InputError
from textmill.system.environment import expand_variables, home, without_secrets
from textmill.system.terminal import printable, tell

_TIMEOUT_SECONDS = 5
_MAX_CHARACTERS = 2_500
_REMINDER_SECONDS = 7 * 24 * 3600


def post(job: Job, event: Event, text: str, link: str | None = None) -> bool:
    """Post `text`, and return whether it arrived. A failure is only reported on the terminal."""
    if not job.webhook or event not in job.notify:
        return False
    # With its markup and its linking turned off, Slack treats only &, < and > as special.
    shown = html.escape(printable(without_secrets(text))[:_MAX_CHARACTERS], quote=False)
    message = {
        "text": f"{job.name}: {shown}" + (f"\n<{link}|MLflow run>" if link else ""),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "name": job.name,
        "event": event,
    }
    try:
        problem = _deliver(expand_variables(job.webhook), message)
    except InputError as error:
        problem = str(error)
    if problem:
        tell(f"The webhook was not told of the {event} event. {problem}", style="yellow")
    return not problem


def raise_alarm(
    job: Job, event: Event, subject: str, text: str, link: str | None = None, cause: str = ""
) -> None:
    """Post `text`, unless the last alarm about `subject` had the same cause within a week.

    The cause is `text` unless given. Numbers in it are ignored, and it is never posted.
    """
    record = _alarm_file(job, event, subject)
    wording = re.sub(r"\d[\d.,]*", "#", cause or text)
    digest = hashlib.sha256(ascii(wording).encode()).hexdigest()
    with suppress(OSError):
        is_recent = time.time() - record.stat().st_mtime < _REMINDER_SECONDS
        if is_recent and record.read_text("utf-8") == digest:
            return
    if post(job, event, text, link):
        with suppress(OSError):  # the alarm may be that the disk is full
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(digest, "utf-8")


def clear_alarm(job: Job, event: Event, subject: str) -> None:
    """Forget an alarm whose cause is gone, so that it is posted if it comes back."""
    with suppress(OSError):
        _alarm_file(job, event, subject).unlink()


def _alarm_file(job: Job, event: Event, subject: str) -> Path:
    return home() / "alarms" / job.name / f"{event}-{subject}"


def _deliver(url: str, message: dict[str, object]) -> str | None:
    """Post `message`. Returns what went wrong, if anything, without quoting the URL."""
    try:
        with _unlogged():
            _send(url, message)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        return "`webhook` must be an http(s) URL."
    except httpx.HTTPStatusError as error:
        return f"It answered {error.response.status_code}."
    except httpx.HTTPError as error:
        return f"It cannot be reached ({type(error).__name__})."
    return None


def _is_temporary(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == 429
    return isinstance(error, httpx.HTTPError) and not isinstance(error, httpx.UnsupportedProtocol)


@retry(
    retry=retry_if_exception(_is_temporary),
    stop=stop_after_attempt(3),
    wait=wait_exponential(exp_base=3),
    reraise=True,
)
def _send(url: str, message: dict[str, object]) -> None:
    httpx.post(url, json=message, timeout=_TIMEOUT_SECONDS).raise_for_status()


@contextmanager
def _unlogged() -> Iterator[None]:
    """Silence httpx, which logs each request's URL. A webhook's URL is its password."""
    logger = logging.getLogger("httpx")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
