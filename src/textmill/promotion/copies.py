"""Finds new rows that are slightly edited copies of known ones.

A copy lands in another fold than its original, so the model is scored on rows that it has in
effect learned, and looks far better than it is.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from textmill.data.lineage import Lineage
from textmill.promotion.models import Challenger

_KNOWN_TEXTS = 300
_CHARACTERS = 300  # of each text
_SIMILARITY = 0.8  # the cosine from which one text counts as a copy of another


def copied_share(challenger: Challenger, champion: Lineage) -> float:
    """The share of the champion's texts that have a near copy among the challenger's new ones."""
    texts = [text[:_CHARACTERS] for each in challenger.sample for text in each.data.batch.texts]
    keys = np.concatenate([each.data.keys for each in challenger.sample])
    is_known = np.isin(keys, champion.keys)
    if is_known.all() or not is_known.any():
        return 0
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(4, 4), binary=True, use_idf=False)
    vectors = vectorizer.fit_transform([text.ljust(4) for text in texts])
    known = vectors[np.flatnonzero(is_known)[:_KNOWN_TEXTS]]
    nearest = (known @ vectors[~is_known].T).max(axis=1).toarray()
    return float((nearest >= _SIMILARITY).mean())
