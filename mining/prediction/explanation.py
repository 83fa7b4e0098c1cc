"""Explains one patient's risk: what each finding adds, and which missing tests would tell most."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mining.algorithms.bayes.counting import sigmoid
from mining.algorithms.bayes.scorecard import Scorecard
from mining.algorithms.bayes.terms import PatternTerm, Term
from mining.prediction.wording import name_of, value_of
from patients.catalogue.current import Catalogue
from patients.warehouse.course import Course

RESTRAINT = "Held back: too few past patients to be surer"
# The treated are iller than those who need no treatment, and a model that learnt from one weighs that.
ILLNESS = "Underlying illness, judged by the treatment needed"
ILLNESS_NOTE = "this is no effect of the treatment"
MOST_SUGGESTIONS = 3
SMALLEST_SWING = 0.001


@dataclass(frozen=True)
class Contribution:
    """`log_odds` are the model's own terms. `points` share out the same total in percentage points."""

    key: str
    name: str
    value: str
    log_odds: float
    points: float
    note: str = ""


@dataclass(frozen=True)
class MissingTest:
    key: str
    name: str
    low: float  # The risk with a favourable result, and with an unfavourable one.
    high: float


def keys_of(term: Term) -> list[str]:
    """The columns that a term reads."""
    return [part.column for part in term.findings] if isinstance(term, PatternTerm) else [term.name]


def reads_treatment(term: Term, catalogue: Catalogue) -> bool:
    return not catalogue.treatments.isdisjoint(keys_of(term))


class Explanation:
    """The explanation of a frame with one row."""

    def __init__(
        self, scorecard: Scorecard, row: pd.DataFrame, catalogue: Catalogue, units: dict[str, str]
    ) -> None:
        self._scorecard, self._row, self._catalogue, self._units = scorecard, row, catalogue, units
        self._why = scorecard.explain(row)
        self._known, self._weights = self._why.known.iloc[0], self._why.weights.iloc[0]
        self.baseline_log_odds = float(self._why.baseline[0])
        self.baseline = float(sigmoid(self.baseline_log_odds))
        self.used = [term for term in scorecard.terms if self._weights[term.name] > 0]
        self.known = [term for term in self.used if self._known[term.name]]

    def contributions(self, notes: dict[str, str]) -> list[Contribution]:
        """The largest first. With the baseline they add up to the risk, also as rounded."""
        treatments = [term.name for term in self.known if reads_treatment(term, self._catalogue)]
        findings = [term for term in self.known if term.name not in treatments]
        lines = [(term.name, *self._words(term)) for term in findings]
        log_odds = [self._why.contributions[term.name].item() for term in findings]
        if treatments:
            lines.append(("illness", ILLNESS, ""))
            log_odds.append(float(self._why.contributions[treatments].to_numpy().sum()))
            notes = notes | {"illness": ILLNESS_NOTE}
        if self._why.restraint[0]:
            lines.append(("restraint", RESTRAINT, ""))
            log_odds.append(self._why.restraint.item())
        points = to_percentage_points(
            np.array(log_odds), self.baseline, float(sigmoid(self._why.log_odds[0]))
        )
        found = [
            Contribution(*line, term, share, notes.get(line[0], ""))
            for line, term, share in zip(lines, log_odds, points.tolist(), strict=True)
        ]
        return sorted(found, key=lambda contribution: -abs(contribution.log_odds))

    def unseen(self) -> list[str]:
        """Recorded answers that the model met too seldom to weigh."""
        unseen = [term for term in self.used if not self._known[term.name] and self._is_recorded(term)]
        return [": ".join(self._words(term)) for term in unseen]

    def missing_tests(self) -> list[MissingTest]:
        """Ranked by how far a result moves the log-odds on average."""
        missing = [
            term
            for term in self.used
            if not (isinstance(term, PatternTerm) or self._is_recorded(term))
            and not reads_treatment(term, self._catalogue)
            and not Course.named(term.name, self._catalogue)  # No test today can supply the past.
        ]
        raw = self._why.log_odds[0] - self._why.restraint[0]
        tests = []
        for term in sorted(missing, key=lambda term: -self._weights[term.name] * term.strength):
            reach = raw + self._weights[term.name] * np.array(term.reach)
            low, high = sigmoid(self._scorecard.restrain(reach)).tolist()
            if high - low >= SMALLEST_SWING:
                tests.append(MissingTest(term.name, name_of(term.name, self._catalogue), low, high))
        return tests[:MOST_SUGGESTIONS]

    def _words(self, term: Term) -> tuple[str, str]:
        if isinstance(term, PatternTerm):
            return term.name, "all present" if term.read(self._row, [0, 1])[0] else "not all present"
        value = value_of(term.name, self._row[term.name].item(), self._catalogue, self._units)
        return name_of(term.name, self._catalogue), value

    def _is_recorded(self, term: Term) -> bool:
        return term.name in self._recorded

    @cached_property
    def _recorded(self) -> set[str]:
        return set(self._row.iloc[0].dropna().index)


def to_percentage_points(log_odds: np.ndarray, baseline: float, risk: float) -> np.ndarray:
    """Percentage points in proportion to `log_odds`, in tenths that add up to the rounded difference."""
    total = log_odds.sum()
    per_unit = (risk - baseline) / total if abs(total) > 1e-9 else baseline * (1 - baseline)
    exact = 1000 * per_unit * log_odds
    tenths = np.floor(exact)
    short = round(10 * round(100 * risk, 1) - 10 * round(100 * baseline, 1) - tenths.sum())
    tenths[np.argsort(tenths - exact, kind="stable")[: max(short, 0)]] += 1
    return tenths / 10 + 0.0
