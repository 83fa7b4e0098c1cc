"""Generates patients who fall into latent classes."""

import numpy as np

from mining.algorithms.classes.model import BLANK, Rows


def planted(
    random: np.random.Generator, patients: int, classes: int, contrast: float = 1.2, variables: int = 16
) -> tuple[Rows, np.ndarray]:
    """Answers with a tenth blank, and each patient's class.

    `contrast` is the standard deviation of an answer's log-odds between classes.
    """
    levels = random.integers(2, 5, variables).tolist()
    truth = random.choice(classes, patients, p=random.dirichlet([12] * classes))
    codes = np.empty((patients, variables), np.int16)
    for column, count in enumerate(levels):
        odds = np.exp(random.normal(0, contrast, (classes, count)))
        limits = np.cumsum(odds / odds.sum(1, keepdims=True), axis=1)[:, :-1]
        answers = (random.random((patients, 1)) > limits[truth]).sum(1)
        codes[:, column] = np.where(random.random(patients) < 0.1, BLANK, answers)
    return Rows.of(codes, levels), truth
