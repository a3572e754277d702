-- One each: MLflow, Optuna and Prefect all keep a table called alembic_version.
CREATE DATABASE mlflow;
CREATE DATABASE optuna;
CREATE DATABASE prefect;
CREATE DATABASE labels; -- the labels that textmill stores
