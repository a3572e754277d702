"""A candidate: one choice of text steps, feature blocks and model family."""

from typing import Any, Literal

from pydantic import Field

from textmill.features.catalogue import Features
from textmill.models.base import Family
from textmill.training.families import FAMILIES


class Candidate(Features):
    """The settings of one trial. docs/search.md describes each."""

    selector: Literal["chi2", "anova"] = "chi2"
    k: int | None = Field(None, ge=1)
    nb_weight: float = Field(0, ge=0)
    word_weight: float = Field(1, gt=0)
    title_weight: float = Field(0.6, gt=0)
    column_weight: float = Field(1, ge=0)
    encoder_weight: float = Field(1, ge=0)
    standardise: bool = False
    pca: int | None = Field(None, ge=1)
    class_weight: Literal["none", "balanced"] = "none"
    selected_weight: float = Field(1, ge=0)
    model: str = "svm"
    params: dict[str, Any] = {}  # the family's hyperparameters

    @property
    def features(self) -> Features:
        return Features(**{key: getattr(self, key) for key in Features.model_fields})

    @property
    def family(self) -> Family:
        return FAMILIES[self.model]

    @property
    def is_linear(self) -> bool:
        return self.family.linear and not self.pca

    def flat_settings(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"params"}) | self.params
