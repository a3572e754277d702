"""The Prometheus metrics. With several workers, each writes its own to a shared folder."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # read as prometheus_client is imported
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Each attribute takes a model's name, and any other labels, and returns that time series."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"textmill_{name}", meaning, ["model", *labels], registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            name = f"textmill_{name}"
            return Histogram(name, meaning, ["model"], registry=registry, buckets=buckets)

        def gauge(name: str, meaning: str) -> Gauge:
            name = f"textmill_{name}"
            return Gauge(name, meaning, ["model"], registry=registry, multiprocess_mode="livemax")

        # Cached, because finding a series by its labels is slower than incrementing it.
        self.requests = cache(counter("requests", "Prediction requests.", "status").labels)
        self.predictions = cache(counter("predictions", "Labels given.", "label").labels)
        self.abstentions = cache(counter("abstentions", "Rows given no label.").labels)
        self.unlogged = counter("unlogged_rows", "Rows missing from the prediction log.").labels
        self.latency = histogram("request_seconds", "Time to answer.", _SECONDS).labels
        self.batch_size = histogram("batch_requests", "Requests in a batch.", (1, 4, 16, 64)).labels
        self.version = gauge("model_version", "The version that answers.").labels
        self.age = gauge("model_age_seconds", "Time since that version was registered.").labels
        self.stale = gauge("model_stale", "1 while the alias cannot be followed.").labels

    def exposition(self) -> bytes:
        """Return the metrics of all the workers, in Prometheus's text format."""
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        every_worker = CollectorRegistry()
        MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)
