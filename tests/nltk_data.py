"""The fixture for tests that need NLTK's data. Import it, then ask for `nltk_data`."""

import os

import pytest

PACKAGES = (
    "corpora/opinion_lexicon",
    "corpora/stopwords",
    "corpora/wordnet",
    "taggers/averaged_perceptron_tagger_eng",
    "tokenizers/punkt_tab",
)


@pytest.fixture(scope="session")
def nltk_data():
    """Skips where the data is missing, unless NLTK_DATA promises it. Never downloads."""
    import nltk

    for package in PACKAGES:
        try:
            nltk.data.find(f"{package}/")
        except LookupError:
            if os.environ.get("NLTK_DATA"):
                pytest.fail(f"NLTK_DATA is set, but holds no {package}")
            pytest.skip(f"NLTK's {package} is not installed; set NLTK_DATA to a folder that has it")
