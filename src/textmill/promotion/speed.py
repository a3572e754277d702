"""A model's speed, as the gate compares it: its latency, and its average cost for a text."""

from dataclasses import dataclass

from textmill.data.batch import Batch
from textmill.models.latency import mean_cost_ms, slowest_path_ms
from textmill.models.model import Model

_MOST_SLOWDOWN = 3
# Below these, a difference matters to nobody, and may be noise.
_NOTABLE_LATENCY_MS, _NOTABLE_COST_MS = 1, 0.2


@dataclass(frozen=True)
class Speed:
    latency_ms: float = 0  # of one text alone that passes through every stage
    cost_ms: float = 0  # the processor time for an average text among many

    @classmethod
    def of(cls, model: Model, batch: Batch) -> "Speed":
        return cls(slowest_path_ms(model, batch), mean_cost_ms(model, batch))

    def is_far_slower_than(self, other: "Speed") -> bool:
        """Whether latency and cost are both far higher. A cascade's cost alone is too noisy."""
        lags = self.latency_ms > max(_NOTABLE_LATENCY_MS, _MOST_SLOWDOWN * other.latency_ms)
        return lags and self.cost_ms > _MOST_SLOWDOWN * other.cost_ms

    def is_twice_as_fast_as(self, other: "Speed") -> bool:
        return other.cost_ms > max(_NOTABLE_COST_MS, 2 * self.cost_ms)
