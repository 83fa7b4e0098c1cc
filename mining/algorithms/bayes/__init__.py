"""Naive Bayes classifiers with scikit-learn's interface. `NaiveBayes` is the product's model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .aode import AODE
    from .credal import CredalClassifier
    from .textbook import TextbookNaiveBayes
    from .weighted import NaiveBayes

__all__ = ["AODE", "CredalClassifier", "NaiveBayes", "TextbookNaiveBayes"]

_MODULES = {
    "AODE": "aode",
    "CredalClassifier": "credal",
    "NaiveBayes": "weighted",
    "TextbookNaiveBayes": "textbook",
}


def __getattr__(name: str) -> Any:
    # On demand, so that a web process can apply a stored scorecard without loading scikit-learn.
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
