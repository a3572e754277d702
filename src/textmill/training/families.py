"""The model families that a job can name. A new one is a module and a line here."""

from textmill.models.base import Family
from textmill.models.classic import MAJORITY, MULTINOMIAL_NB, PASSIVE_AGGRESSIVE
from textmill.models.gaussian import GAUSSIAN_NB
from textmill.models.linear import LOGISTIC, SVM
from textmill.neural.families import FINE_TUNED, LSTM

FAMILIES: dict[str, Family] = {
    "svm": SVM,
    "logistic": LOGISTIC,
    "multinomial_nb": MULTINOMIAL_NB,
    "gaussian_nb": GAUSSIAN_NB,
    "passive_aggressive": PASSIVE_AGGRESSIVE,
    "majority": MAJORITY,
    "lstm": LSTM,
    "fine_tuned": FINE_TUNED,
}
