"""What the fork server imports, so that each scheduled run need not. Nothing else imports this."""

import gc
import importlib

from textmill.orchestration.launch import importing_prefect

with importing_prefect():
    for module in (
        "great_expectations",
        "mlflow.store.model_registry.sqlalchemy_store",
        "mlflow.store.tracking.sqlalchemy_store",
        "prefect.flow_engine",
        "prefect.task_engine",
        "textmill.flows.drift",
        "textmill.flows.retrain",
    ):
        importlib.import_module(module)
    gc.freeze()  # or each fork's first collection would copy every page
