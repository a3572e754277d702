# One image for every role, so that all have the same versions. From the repository's root:
#   docker build -f deploy/Dockerfile -t textmill .
FROM python:3.11-slim

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=dask,postgres
RUN --mount=target=/source,readwrite \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]"

RUN useradd --create-home --uid 1000 textmill
USER textmill
WORKDIR /home/textmill

# Turn telemetry off for the MLflow and Prefect servers. textmill does so only for itself.
ENV MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
# Prefect copies its UI here. By default it writes into its own package, which this user cannot.
ENV PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/textmill/prefect-ui
CMD ["textmill", "--help"]
