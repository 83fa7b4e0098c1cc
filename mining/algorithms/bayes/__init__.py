"""Naive Bayes classifiers with scikit-learn's interface. `NaiveBayes` is the product's model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mining.algorithms.bayes.aode import AODE
    from mining.algorithms.bayes.credal import CredalClassifier
    from mining.algorithms.bayes.naive_bayes import NaiveBayes
    from mining.algorithms.bayes.textbook import TextbookNaiveBayes

__all__ = ["AODE", "CredalClassifier", "NaiveBayes", "TextbookNaiveBayes"]

_MODULES = dict(zip(__all__, ["aode", "credal", "naive_bayes", "textbook"], strict=True))


def __getattr__(name: str) -> Any:
    # On demand, so that a web process can apply a stored scorecard without loading scikit-learn.
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
