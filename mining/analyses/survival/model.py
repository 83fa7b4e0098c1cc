"""Fits the Cox or logistic model, and says in plain words why a term or the whole model has no estimate.

The reference level is female, "no" or the largest normal level, and otherwise the largest level. One with too
few events is passed over.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from core.statistics.estimate import Estimate
from core.statistics.regression import (
    NoFit,
    collinear_columns,
    cox_regression,
    logistic_regression,
)
from core.words import listed
from mining.analyses.baseline.columns import Column
from mining.analyses.baseline.table import published
from mining.analyses.survival.course import Course

FEWEST_EVENTS = 10
EVENTS_PER_TERM = 5


@dataclass(frozen=True)
class Term:
    """A number, or one level against its variable's reference level."""

    column: Column
    level: str = ""
    reference: str = ""
    is_thin: bool = False  # It stays in the model, but too few patients stand behind its own ratio.
    log_ratio: Estimate = field(default_factory=Estimate)  # A number's is for one canonical unit.
    drift: float | None = None

    @property
    def key(self) -> str:
        return f"{self.column.key}:{self.level}" if self.level else self.column.key

    @property
    def values(self) -> np.ndarray:
        column = self.column
        return column.values == list(column.levels).index(self.level) if self.level else column.values

    @property
    def step(self) -> float:
        """A round amount of a number, in the unit shown, which is near the spread between patients."""
        low, high = np.percentile(self.column.shown, [25, 75])
        return 10.0 ** np.floor(np.log10((high - low) or self.column.shown.std()) + 0.15)

    @property
    def name(self) -> str:
        return f"{self.column.label}: {self.column.levels[self.level]}" if self.level else self.column.label


@dataclass
class Model:
    patients: int = 0
    events: int = 0
    blanks: dict[str, int] = field(default_factory=dict)  # The patients who lack each variable, by its name.
    lost_to_blanks: int = 0
    lost_early: int = 0  # Before the horizon of a logistic model.
    terms: list[Term] = field(default_factory=list)  # Empty if the model could not be fitted.
    reasons: list[str] = field(default_factory=list)  # For whatever has no estimate, each with a way on.


def fit(course: Course, columns: Sequence[Column], fewest: int, on_step: Callable[[], object]) -> Model:
    """`columns` have a value for each patient of `course`."""
    model = Model()
    for each in columns:
        if not each.is_known.any():
            model.reasons.append(
                f"{each.label} is not recorded for any of these patients at the index, so it is not in the "
                "model. If it is measured later, set a landmark."
            )
    columns = [each for each in columns if each.is_known.any()]
    is_in = np.ones(len(course.rows), bool) if course.weights is None else course.weights > 0
    model.lost_early = int((~is_in).sum())
    model.blanks = {each.name: count for each in columns if (count := int((is_in & ~each.is_known).sum()))}
    is_complete = np.logical_and.reduce([is_in, *(each.is_known for each in columns)])
    model.lost_to_blanks = int(is_in.sum() - is_complete.sum())
    is_in, too_few = is_complete, max(FEWEST_EVENTS, fewest)
    if _rarer(course.among(is_in)) >= too_few:
        is_in = _without_separated(course, columns, is_in, model.reasons, fewest)
    course, columns = course.among(is_in), [each.among(is_in) for each in columns]
    model.patients, model.events = len(course.rows), int(course.had_event.sum())
    if _rarer(course) < too_few:
        model.reasons.append(_too_few_events(model, too_few, "any model", course, fewest))
        return model
    terms = [term for each in columns for term in _terms(course, each, model.reasons, fewest)]
    if _rarer(course) < EVENTS_PER_TERM * len(terms):
        model.reasons.append(
            _too_few_events(model, EVENTS_PER_TERM * len(terms), f"{len(terms)} terms", course, fewest)
        )
    elif terms:
        model.terms = _estimated(course, terms, model.reasons, on_step)
    if thin := [each.name for each in model.terms if each.is_thin]:
        model.reasons.append(
            f"Too few patients or events stand behind {listed(thin)} to give a ratio. The other ratios still "
            "allow for it. Take more patients or a longer time."
        )
    return model


def _rarer(course: Course) -> int:
    """The events or, for a logistic model, the patients without one if those are fewer."""
    events = int(course.had_event.sum())
    return min(events, len(course.rows) - events) if course.is_logistic else events


def _too_few_events(model: Model, needed: int, what: str, course: Course, fewest: int) -> str:
    both = " and as many patients without one" if course.is_logistic else ""
    reason = f"No model was fitted: there are too few events for {what}. That takes {needed} events{both}."
    if model.lost_to_blanks < fewest:
        return f"{reason} Adjust for fewer variables, or take more patients or a longer time."
    lost = published(model.lost_to_blanks, fewest).value
    worst = max(model.blanks, key=model.blanks.__getitem__)
    return (
        f"{reason} Blanks left out {lost:,} of the patients, most often in {worst}. Leave that out, or take "
        "more patients or a longer time."
    )


def _without_separated(
    course: Course, columns: Sequence[Column], is_in: np.ndarray, reasons: list[str], fewest: int
) -> np.ndarray:
    """Leaves out each level whose ratio would be 0 or infinite. The other estimates tend to just these."""
    for column in (each for each in columns if each.levels):
        patients, events = column.among(is_in).counts, column.among(is_in & course.had_event).counts
        is_separated = (patients > 0) & ((events == 0) | (course.is_logistic & (events == patients)))
        for position in np.flatnonzero(is_separated)[:1]:
            name = Term(column, list(column.levels)[position]).name
            count = published(patients[position], fewest).shown(fewest)
            why = f"{'all' if events[position] else 'none'} of those patients (n = {count}) had the event"
            reasons.append(
                f"{name} has no ratio, because {why if count else 'too few patients have it'}. They are left "
                f"out of the model. To keep them, leave out {column.name}."
            )
            return _without_separated(course, columns, is_in & (column.values != position), reasons, fewest)
    return is_in


def _terms(course: Course, column: Column, reasons: list[str], fewest: int) -> list[Term]:
    if np.ptp(column.values) <= 1e-12 * abs(column.values).max():
        reasons.append(
            f"{column.label} is the same in all of the model's patients, so it has no ratio. Leave it out, "
            "or widen the cohort."
        )
        return []
    enough = max(EVENTS_PER_TERM, fewest)
    if not column.levels:
        return [Term(column, is_thin=bool((column.values != np.median(column.values)).sum() < enough))]
    patients, events = column.counts, column.among(course.had_event).counts
    others = patients - events
    # The length of follow-up informs a hazard ratio even where everybody had the event.
    is_thin = (events < enough) | (
        (others < enough) if course.is_logistic else (others > 0) & (others < fewest)
    )
    present = {code: n for n, code in enumerate(column.levels) if patients[n]}
    reference = max(
        present, key=lambda code: (not is_thin[present[code]], code in column.normal, patients[present[code]])
    )
    return [
        Term(column, code, reference, bool(is_thin[n])) for code, n in present.items() if code != reference
    ]


def _estimated(
    course: Course, terms: Sequence[Term], reasons: list[str], on_step: Callable[[], object]
) -> list[Term]:
    design = np.column_stack([each.values for each in terms]).astype(float, copy=False)
    if tangled := collinear_columns(design):
        names = listed(list(dict.fromkeys(terms[n].column.name for n in tangled)))
        reasons.append(
            f"No model was fitted: {names} say the same thing in these patients, so their effects cannot be "
            "told apart. Leave one of them out."
        )
        return []
    try:
        if course.is_logistic:
            weights = None if course.weights is None or (course.weights == 1).all() else course.weights
            design = np.column_stack([design - design.mean(axis=0), np.ones(len(design))])
            found = logistic_regression(course.had_event, design, weights)
            return [replace(term, log_ratio=each) for term, each in zip(terms, found[:-1], strict=True)]
        assert course.days is not None
        fitted = cox_regression(course.days, course.had_event, design, on_step)
    except NoFit as failure:
        culprit = next((term.column.name for n, term in enumerate(terms) if n == failure.column), "")
        reasons.append(
            f"No model was fitted: it did not converge, because {culprit or 'some variable'}, alone or with "
            "the others, separates those who had the event from the rest. "
            + ("Leave it out" if culprit else "Adjust for fewer variables")
            + ", or take more patients."
        )
        return []
    return [
        replace(term, log_ratio=each, drift=drift)
        for term, each, drift in zip(terms, fitted.log_ratios, fitted.drifts, strict=True)
    ]
