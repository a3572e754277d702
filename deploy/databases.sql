-- One each: MLflow, Optuna and Prefect all keep a table called alembic_version.
CREATE DATABASE mlflow;
CREATE DATABASE optuna;
CREATE DATABASE prefect;
