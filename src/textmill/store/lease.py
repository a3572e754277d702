"""A lock between machines, built on MLflow's registry alone.

It works like a queue with numbered tickets. MLflow numbers a model's versions in order and never
reuses a number, so a process takes a ticket by making a version of one bookkeeping model. The
lowest ticket for a name holds the lock. Each process keeps changing a tag on its ticket, and a
waiting process discards a ticket whose tag has not changed for `LEASE_SECONDS`. The machines'
clocks need not agree.

On a server with logins, only the MANAGE permission may delete a version. So that EDIT is enough,
a ticket can also be discarded by replacing the name on it.
"""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from textmill.errors import InputError, TextmillError, UnavailableError
from textmill.store.connection import Store, every_page
from textmill.store.faults import EXISTS, FORBIDDEN, MISSING, ignoring
from textmill.store.internals import is_version_clash
from textmill.store.liveness import heartbeat

QUEUE = "textmill-locks"
LEASE_SECONDS = 30.0
_NO_FILES = "textmill://locks/ticket"  # a version must name a source
_NOBODY = "(discarded)"  # not a valid name for a model
_POLL_SECONDS = 0.25
_TICKET_ATTEMPTS = 6


@contextmanager
def lease(store: Store, name: str) -> Iterator[Callable[[], None]]:
    """Hold the lock on `name`. Yields a function that raises an error if the lock was lost."""
    ticket = _take_ticket(store, name)

    def renew() -> None:
        with store.client() as client, ignoring(MISSING):
            client.set_model_version_tag(QUEUE, str(ticket), "beat", uuid.uuid4().hex)
            if client.get_model_version(QUEUE, str(ticket)).tags.get("for") == name:
                return
        raise UnavailableError(
            f"The lock on {name} was lost: the store heard nothing from this process for "
            f"{LEASE_SECONDS:.0f} s. Try again."
        )

    try:
        with heartbeat(renew, LEASE_SECONDS / 6):
            _wait_for_turn(store, name, ticket)
            renew()
            yield renew
    finally:
        with suppress(TextmillError):  # if the server is down, the lease runs out instead
            _discard(store, ticket)


def _take_ticket(store: Store, name: str) -> int:
    from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random

    with store.client() as client, ignoring(FORBIDDEN):
        with ignoring(EXISTS):
            client.create_registered_model(
                QUEUE, description="Not a model: textmill's promotion locks. Leave it in place."
            )
        ticket = Retrying(
            retry=retry_if_exception(is_version_clash),
            stop=stop_after_attempt(_TICKET_ATTEMPTS),
            wait=wait_random(0, _POLL_SECONDS),
            reraise=True,
        )(client.create_model_version, QUEUE, _NO_FILES, tags={"for": name})
        return int(ticket.version)
    raise InputError(
        f"To train or promote on {store}, this user needs the EDIT permission on the registered "
        f"model {QUEUE!r}, where promotions take turns. Ask an administrator."
    )


def _wait_for_turn(store: Store, name: str, ticket: int) -> None:
    first_seen: dict[tuple[int, str | None], float] = {}
    waiting = f"name = '{QUEUE}' AND tags.`for` = {name!r}"
    while True:
        asked = time.monotonic()
        with store.client() as client:
            ahead = [
                (int(other.version), other.tags.get("beat"))
                for other in every_page(client.search_model_versions, waiting)
                if int(other.version) < ticket
            ]
        if not ahead:
            return
        for number, beat in ahead:
            if asked - first_seen.setdefault((number, beat), time.monotonic()) > LEASE_SECONDS:
                _discard(store, number)
        time.sleep(_POLL_SECONDS)


def _discard(store: Store, ticket: int) -> None:
    with store.client() as client, ignoring(MISSING):
        with ignoring(FORBIDDEN):
            return client.delete_model_version(QUEUE, str(ticket))
        client.set_model_version_tag(QUEUE, str(ticket), "for", _NOBODY)
