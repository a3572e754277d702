"""Posts to a job's Slack-compatible webhook, and remembers which alarms have been raised."""

import html
import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from textmill.config.job import Event, Job
from textmill.errors import InputError
from textmill.system.environment import expand_variables, home, without_secrets
from textmill.system.terminal import printable, tell

_RETRY_PAUSES = (1.0, 3.0)
_TIMEOUT_SECONDS = 5
_MOST_CHARACTERS = 2_500
_REMINDER_SECONDS = 7 * 24 * 3600


def post(job: Job, event: Event, text: str, link: str | None = None) -> bool:
    """Whether it was delivered. A post that fails is reported on the terminal, and never raises."""
    if not job.webhook or event not in job.notify:
        return False
    # Slack reads only &, < and > as controls once its markup and its linking are off.
    shown = html.escape(printable(without_secrets(text))[:_MOST_CHARACTERS], quote=False)
    message = {
        "text": f"{job.name}: {shown}" + (f"\n<{link}|MLflow run>" if link else ""),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "name": job.name,
        "event": event,
    }
    try:
        fault = _deliver(expand_variables(job.webhook), message)
    except InputError as error:
        fault = str(error)
    if fault:
        tell(f"The webhook was not told of the {event} event. {fault}", style="yellow")
    return not fault


def raise_alarm(
    job: Job, event: Event, subject: str, text: str, link: str | None = None, gist: str = ""
) -> None:
    """Post, unless this week's last word on `subject` had the same gist: its text less figures."""
    record = _record(job, event, subject)
    gist = gist or re.sub(r"\d[\d.,]*", "#", without_secrets(text))
    with suppress(OSError):
        is_recent = time.time() - record.stat().st_mtime < _REMINDER_SECONDS
        if is_recent and record.read_text("utf-8") == ascii(gist):
            return
    if post(job, event, text, link):
        with suppress(OSError):  # the alarm may be that the disk is full
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(ascii(gist), "utf-8")


def clear_alarm(job: Job, event: Event, subject: str) -> None:
    """The trouble is over, so its return will be news."""
    with suppress(OSError):
        _record(job, event, subject).unlink()


def _record(job: Job, event: Event, subject: str) -> Path:
    return home() / "alarms" / job.name / f"{event}-{subject}"


def _deliver(url: str, message: dict[str, object]) -> str | None:
    """What went wrong, if anything, in words that quote no part of the address."""
    for pause in (0, *_RETRY_PAUSES):
        time.sleep(pause)
        try:
            with _unlogged():
                response = httpx.post(url, json=message, timeout=_TIMEOUT_SECONDS)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
            return "`webhook` must be an http(s) URL."
        except httpx.HTTPError as error:
            fault = f"It cannot be reached ({type(error).__name__})."
            continue
        if response.is_success:
            return None
        fault = f"It answered {response.status_code}."
        if not response.is_server_error and response.status_code != httpx.codes.TOO_MANY_REQUESTS:
            break
    return fault


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs each request's URL, and a webhook's URL is its password."""
    logger = logging.getLogger("httpx")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
