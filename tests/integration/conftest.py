import uuid
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pytest

from tests.corpus import corpus
from tests.integration.services import HOST, Postgres, Service, answers, free_port, python

BUCKET = "models"


@dataclass
class Team:
    postgres: Postgres
    s3: Any
    settings: dict  # for every member
    stores: dict  # and those for each way to MLflow's store

    def files(self):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET)
        return {item["Key"] for page in pages for item in page.get("Contents", [])}


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """PostgreSQL, with MLflow's and Prefect's servers on it, and an S3-compatible server."""
    import boto3

    with ExitStack() as stack:

        def start(module, arguments, environment=()):
            port, folder = free_port(), tmp_path_factory.mktemp(module)
            command = python(module, f"{arguments} --host {HOST} --port {port}")
            service = stack.enter_context(Service(command, folder, environment))
            return service, f"http://{HOST}:{port}"

        s3, s3_url = start("moto.server", "")
        postgres = stack.enter_context(Postgres())
        for database in ("mlflow", "direct", "optuna", "prefect"):
            postgres.sql("postgres", f"CREATE DATABASE {database}")
        storage = {
            "MLFLOW_S3_ENDPOINT_URL": s3_url,
            "AWS_ACCESS_KEY_ID": "team",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        mlflow, mlflow_url = start(
            "mlflow",
            f"server --backend-store-uri {postgres.url('mlflow', 'postgresql+psycopg2')} "
            f"--artifacts-destination s3://{BUCKET}/served --workers 1",
            storage | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        )
        prefect_database = postgres.url("prefect", "postgresql+asyncpg")
        prefect, prefect_url = start(
            "prefect",
            "server start --no-ui --no-services --analytics-off",
            {"PREFECT_SERVER_DATABASE_CONNECTION_URL": prefect_database},
        )
        s3.wait_until(lambda: answers(s3_url))
        files = boto3.client(
            "s3", "us-east-1", endpoint_url=s3_url, aws_access_key_id="a", aws_secret_access_key="b"
        )
        files.create_bucket(Bucket=BUCKET)
        mlflow.wait_until(lambda: answers(f"{mlflow_url}/health"))
        prefect.wait_until(lambda: answers(f"{prefect_url}/api/ready"))
        direct = {
            "MLFLOW_TRACKING_URI": postgres.url("direct"),
            "MLFLOW_DEFAULT_ARTIFACT_ROOT": f"s3://{BUCKET}/direct",
        }
        yield Team(
            postgres,
            files,
            {"PREFECT_API_URL": f"{prefect_url}/api", "TEXTMILL_STUDY_URL": postgres.url("optuna")},
            {"server": {"MLFLOW_TRACKING_URI": mlflow_url}, "database": direct | storage},
        )


@pytest.fixture
def store():
    return "server"


@pytest.fixture
def member(team, store, tmp_path, monkeypatch):
    """One person's machine, with `rows.csv` on it. Gives a model name that is not yet in use."""
    monkeypatch.chdir(tmp_path)
    own = {"TEXTMILL_HOME": str(tmp_path / "home")}
    for variable, value in (team.settings | team.stores[store] | own).items():
        monkeypatch.setenv(variable, value)
    corpus(900).to_csv("rows.csv", index=False)
    return f"model-{uuid.uuid4().hex[:6]}"
