"""A candidate: one choice of text steps, feature blocks and model family."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from textmill.config.reading import Settings


def ngram_sizes(sizes: str) -> tuple[int, int]:
    """`"1-2"` is (1, 2), and `"3"` is (3, 3)."""
    low, _, high = sizes.partition("-")
    return int(low), int(high or low)


def _rising(sizes: str) -> str:
    low, high = ngram_sizes(sizes)
    if low > high:
        raise ValueError("the smaller size comes first, as in 1-2")
    return sizes


Sizes = Annotated[str, Field(pattern=r"^[1-9](-[1-9])?$"), AfterValidator(_rising)]


class Features(Settings):
    """What decides the feature matrix. Candidates that agree on it share one, and can be merged."""

    steps: tuple[str, ...] = ()
    words: Sizes | None = "1-2"
    chars: Sizes | None = "2-5"
    weighting: Literal["counts", "tfidf", "sublinear"] = "sublinear"
    min_df: float = Field(1, gt=0)
    max_df: float = Field(1.0, gt=0, le=1)
    max_terms: int | None = Field(None, ge=1)
    lexicons: tuple[str, ...] = ()
    vectors: str | None = None
    vector_weighting: Literal["sum", "tfidf"] = "sum"
    length: bool = False
    column_parts: tuple[str, ...] = ()  # such as `date.month`; a column not named gives all it has
    encoded: bool = False


class Candidate(Features):
    selector: Literal["chi2", "anova"] = "chi2"
    k: int | None = Field(None, ge=1)
    nb_weight: float = Field(0, ge=0)
    word_weight: float = Field(1, gt=0)
    column_weight: float = Field(1, ge=0)
    encoder_weight: float = Field(1, ge=0)
    standardise: bool = False
    pca: int | None = Field(None, ge=1)
    class_weight: Literal["none", "balanced"] = "none"
    model: str = "svm"
    params: dict[str, Any] = {}

    @property
    def features(self) -> Features:
        return Features(**{key: getattr(self, key) for key in Features.model_fields})
