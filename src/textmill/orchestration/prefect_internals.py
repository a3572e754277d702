"""Every call to a part of Prefect that its users are not expected to call.

These may change in any minor release, so pyproject.toml allows only the one that is tested. Each
imports what it needs when called: Prefect takes seconds to import, and reads its settings then.
"""

import asyncio
import importlib
from datetime import datetime
from typing import Any
from uuid import UUID


def import_core() -> None:
    """Import the module that sets up Prefect's logging, which otherwise happens on first use."""
    importlib.import_module("prefect.main")


def create_app(*, ephemeral: bool) -> Any:
    """The ASGI application that `prefect server start` serves."""
    from prefect.server.api import server

    return server.create_app(ephemeral=ephemeral, final=True)


def migrate_database() -> None:
    from prefect.server.database import provide_database_interface

    asyncio.run(provide_database_interface().create_db())


def next_cron_time(cron: str, timezone: str) -> datetime:
    """When the server will next run `cron`. Raises ValueError if it is not valid or never comes."""
    from prefect.server.schemas.schedules import CronSchedule

    return asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(1))[0]


def execute_run(flow: Any, run_id: UUID, parameters: dict[str, Any]) -> Any:
    """Execute an existing flow run in this process, with parameters that the server never sees."""
    from prefect.flow_engine import load_flow_run, run_flow_sync

    return run_flow_sync(flow, load_flow_run(run_id), parameters)


def flush(timeout: float) -> None:
    """Wait for the logs and task states that Prefect sends in the background."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=timeout)
    EventsWorker.drain_all(timeout=timeout)
