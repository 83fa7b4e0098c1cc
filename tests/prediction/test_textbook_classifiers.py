from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from mining.algorithms.bayes import AODE, CredalClassifier, TextbookNaiveBayes
from mining.algorithms.bayes.columns import band_numbers

from .samples import patients

ROWS = pd.DataFrame(
    {
        "smoker": ["yes", "yes", "no", "yes", "no", "no", "yes", "no"],
        "pain": ["yes", "yes", "yes", None, "no", "no", "no", "yes"],
        "age": [60, 70, 65, 55, 40, 50, 45, 60],
    }
)
CLASSES = ["ill"] * 4 + ["well"] * 4
CATEGORIES = ROWS[["smoker", "pain"]]


def case(age=None):
    return pd.DataFrame({"smoker": ["yes"], "pain": ["yes"], "age": [age]})


@pytest.mark.parametrize(
    ("model", "rows", "age", "expected"),
    [
        (TextbookNaiveBayes(), ROWS, None, 0.827586),
        (TextbookNaiveBayes(), ROWS, 58, 0.909431),
        (TextbookNaiveBayes("kernel"), ROWS, 58, 0.850518),
        (AODE(), CATEGORIES, None, 0.80121),
        (AODE(min_parent_rows=99), CATEGORIES, None, 0.827586),
    ],
)
def test_worked_example(model, rows, age, expected):
    assert model.fit(rows, CLASSES).predict_proba(case(age))[0, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("caution", "limits", "answer"),
    [(1, (0.692308, 0.961538), "ill"), (2, (0.444444, 0.978261), "undecided")],
)
def test_credal_worked_example(caution, limits, answer):
    model = CredalClassifier(caution).fit(CATEGORIES, CLASSES)
    lower, upper = model.predict_interval(case())
    assert (lower[0, 0], upper[0, 0]) == pytest.approx(limits, abs=1e-6)
    assert model.decide(case()).tolist() == [answer]


def test_an_interval_that_just_touches_one_half_is_undecided():
    rows = pd.DataFrame({"pain": [None] * 7})
    assert CredalClassifier().fit(rows, [1] * 4 + [0] * 3).decide(rows[:1]).tolist() == ["undecided"]


def test_three_classes_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    classes, weights = random.integers(3, size=300), random.uniform(1, 2, 300)
    numbers = random.normal(classes[:, None], size=(300, 4))
    levels = (numbers > 0).astype(int) + (numbers > 1)
    for ours, theirs, rows in [
        (TextbookNaiveBayes(), GaussianNB(var_smoothing=0), numbers),
        (TextbookNaiveBayes("categorical", alpha=0.5), CategoricalNB(alpha=0.5), levels),
    ]:
        expected = theirs.fit(rows, classes, weights).predict_proba(rows)
        assert ours.fit(rows, classes, weights).predict_proba(rows) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "model", [TextbookNaiveBayes(), TextbookNaiveBayes("kernel"), AODE(), CredalClassifier()]
)
def test_awkward_input_never_gives_nan_or_certainty(model):
    rows, outcomes, _ = patients(100)
    rows = rows.assign(constant=1.0, empty=np.nan, flat_among_cases=np.where(outcomes, 0, rows.age))
    asked = pd.concat([rows, pd.DataFrame({"smoker": ["former", None], "age": [1e6, None]})])
    found = model.fit(rows, outcomes).predict_proba(asked)
    assert ((found > 0) & (found < 1)).all()
    assert found[-1, 1] == pytest.approx(outcomes.mean())


def test_banding_keeps_blanks_and_makes_equal_bands():
    banded = band_numbers(pd.DataFrame({"age": [*range(100), None]}))["age"]
    assert banded.value_counts().tolist() == [20] * 5
    assert banded.isna().sum() == 1


cells = st.tuples(*[st.sampled_from(["a", "b", "c", None])] * 3)


@given(st.lists(st.tuples(cells, st.integers(0, 2)), min_size=1, max_size=15), cells)
def test_aode_and_credal_equal_their_definitions(training, asked):
    classes = sorted({label for _, label in training})
    levels = [{row[i] for row, _ in training} - {None} for i in range(3)]
    known = [i for i in range(3) if asked[i] in levels[i]]

    def count(label, equal=(), present=()):
        return sum(
            label in (None, other)
            and all(row[i] == asked[i] for i in equal)
            and all(row[i] is not None for i in present)
            for row, other in training
        )

    def with_parent(c, p):
        children = [(count(c, [p, j]) + 1) / (count(c, [p], [j]) + len(levels[j])) for j in known if j != p]
        return (
            (count(c, [p]) + 1) / (count(None, [], [p]) + len(classes) * len(levels[p])) * np.prod(children)
        )

    rows, labels = pd.DataFrame([row for row, _ in training]), [label for _, label in training]
    scores = np.array([sum(with_parent(c, p) for p in known) if known else count(c) for c in classes])
    assert AODE().fit(rows, labels).predict_proba([asked])[0] == pytest.approx(scores / scores.sum())

    low, high = (
        {c: np.prod([(count(c, [i]) + extra) / (count(c, [], [i]) + 1) for i in known]) for c in classes}
        for extra in (0, 1)
    )
    dominated = {
        d for c, d in product(classes, classes) if count(c) * low[c] > (count(d) + 1) * high[d] + 1e-9
    }
    credal = CredalClassifier().fit(rows, labels)
    assert credal.predict_set([asked])[0].tolist() == [c not in dominated for c in classes]
    if len(classes) > 1:
        lower, upper = credal.predict_interval([asked])
        assert (lower - 1e-9 <= credal.predict_proba([asked])).all()
        assert (credal.predict_proba([asked]) <= upper + 1e-9).all()
