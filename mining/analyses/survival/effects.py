"""Shows a fitted model: its forest plot, its table, its check of proportional hazards, and its reading."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from core.charts import Axis, Plot, ReferenceLine, Series
from core.small_counts import is_small
from core.statistics.estimate import Estimate
from core.statistics.regression import p_value, wald_p
from core.words import listed
from mining.analyses.baseline.columns import Column
from mining.analyses.baseline.table import published
from mining.analyses.blocks import Graph, Measure, Table
from mining.analyses.survival.course import Course
from mining.analyses.survival.model import Model, Term

SIGNIFICANT = 0.05
MOST_READ = 4
_LONGEST_LOG = 700  # The exponential of more is no float.
_TICKS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 2, 5, 10, 20, 100, 1000)
_FINER_TICKS = (0.8, 1.25, 0.6, 3)


class Effect(NamedTuple):
    """A term as it is shown. A number's ratio is for a round amount of the hospital's unit."""

    term: Term
    label: str
    ratio: Estimate
    p: float


def ratio_of(term: Term, amount: float = 1) -> Estimate:
    """For an amount of its canonical unit."""
    return Estimate.of(
        np.exp(np.clip(np.multiply(list(term.log_ratio), amount), None, _LONGEST_LOG)), decimals=2
    )


def effects_of(model: Model) -> list[Effect]:
    return [_effect(term) for term in model.terms if not term.is_thin]


def _effect(term: Term) -> Effect:
    column, amount = term.column, 1.0
    if not term.level:
        step = term.step
        amount, label = step * column.factor, f"{column.label}, per {step:,g} {column.unit}".strip()
    elif (term.level, term.reference) == ("yes", "no"):
        label = column.label
    else:
        levels = _short_levels(column)
        label = f"{column.label}: {levels[term.level]} vs {levels[term.reference]}"
    return Effect(term, label, ratio_of(term, amount), wald_p(term.log_ratio))


def _short_levels(column: Column) -> Mapping[str, str]:
    """Such as "IV" for "IV, shock", if that still tells them apart."""
    short = {code: name.partition(", ")[0] for code, name in column.levels.items()}
    return short if len(set(short.values())) == len(short) else column.levels


def p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_phrase(p: float) -> str:
    return f"p {'' if p < 0.001 else '= '}{p_text(p)}"


def who_is_in(model: Model, fewest: int) -> str:
    """The patients and events of the model, and those lost to blanks."""
    if fewest > 1 and any(map(is_small, (model.lost_to_blanks, model.patients - model.events))):
        note = "Patients with a blank in any of its variables are left out of the model."
        return note if model.blanks else ""

    def count(patients: int) -> str:
        shown = published(patients, fewest).shown(fewest)
        return "a few" if shown is None else f"{shown:,}"

    text = f"The model has {count(model.patients)} patients and {count(model.events)} events."
    if model.lost_early:
        text += f" They stand in for {count(model.lost_early)} whose follow-up ended early."
    if not model.blanks:
        return f"{text} Nobody was lost to blanks."
    blanks = ", ".join(f"{name} {count(patients)}" for name, patients in model.blanks.items())
    return f"{text} Blanks left out {count(model.lost_to_blanks)} more ({blanks})."


def blocks_of(course: Course, model: Model, effects: Sequence[Effect], fewest: int) -> list[Any]:
    name = "Odds ratio" if course.is_logistic else "Hazard ratio"
    is_adjusted = len({term.column.key for term in model.terms}) > 1
    title = f"{'Adjusted' if is_adjusted else 'Unadjusted'} {name.lower()}s for {course.event}"
    ratios = [Measure(each.ratio, model.events) for each in effects]
    low = max(min(0.85, *(each.ratio.low / 1.15 for each in effects)), 1e-4)
    high = min(max(1.2, *(each.ratio.high * 1.15 for each in effects)), 1e4)
    plot = Plot(
        [Series(name, ratios, shape="points")],
        [each.label for each in effects],
        y=Axis(f"{name} (95% interval)", limits=[low, high], ticks=_ticks(low, high), is_log=True),
        lines=[ReferenceLine(1)],
        is_sideways=True,
        shows_values=True,
    )
    note = f"To the right of 1, the event is more likely. {who_is_in(model, fewest)}".strip()
    columns = ["Variable", f"{name} (95% interval)", "p"]
    rows = [[each.label, ratio, p_text(each.p)] for each, ratio in zip(effects, ratios, strict=True)]
    table_note = who_is_in(model, fewest)
    if not course.is_logistic:
        columns.append("p for a change over time")
        rows = [
            [*row, p_text(p_value(each.term.drift or 0))] for row, each in zip(rows, effects, strict=True)
        ]
        table_note += " The last column checks proportional hazards: a small p says that the ratio changes."
    if limits := [term.column.name for term in model.terms if term.column.limits]:
        table_note += f' In {listed(limits)}, a result such as "<5" counts as 2.5, and ">90" as 90.'
    return [Graph(title, plot, note), Table(f"{title}, with p-values", columns, rows, table_note.strip())]


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    """From 1 outwards, as many as have room."""
    room, kept = math.log(high / low) / 7, [1.0]
    for tick in [*sorted(_TICKS, key=lambda each: abs(math.log(each))), *_FINER_TICKS]:
        if low <= tick <= high and all(abs(math.log(tick / other)) > room for other in kept):
            kept.append(tick)
    return [(tick, f"{tick:g}") for tick in sorted(kept)]


def reading_of(course: Course, model: Model, effects: Sequence[Effect]) -> str:
    is_adjusted = len({term.column.key for term in model.terms}) > 1
    start = "With each variable allowing for the others" if is_adjusted else "With no adjustment"
    measure = f"the {'odds' if course.is_logistic else 'rate'} of {course.event}"
    clear = sorted(
        (each for each in effects if each.p < SIGNIFICANT), key=lambda each: -abs(math.log(each.ratio.value))
    )
    if not clear:
        return (
            f"{start}, no ratio differs clearly from 1. That does not show that {measure} is the same: the "
            "intervals say how large a difference could have been missed."
        )
    parts = [f"{_change(each.ratio.value)} {_with(each)}" for each in clear[:MOST_READ]]
    more = " The forest plot shows the rest." if len(clear) > MOST_READ else ""
    return (
        f"{start}, {measure} {'were' if course.is_logistic else 'was'} {'; '.join(parts)}.{more} These are "
        "associations, and do not prove a cause."
    )


def _change(ratio: float) -> str:
    if ratio >= 2:
        return f"{ratio:,.1f} times as high"
    percent = 100 * abs(ratio - 1)
    return f"{percent:.{0 if percent >= 1 else 2}f}% {'higher' if ratio > 1 else 'lower'}"


def _with(effect: Effect) -> str:
    term, column = effect.term, effect.term.column
    if not term.level:
        return f"for each {f'{term.step:,g} {column.unit}'.strip()} more of {column.name}"
    if column.is_yes_no:
        return f"{'with' if term.level == 'yes' else 'without'} {column.name}"
    level, reference = column.levels[term.level], column.levels[term.reference]
    if (term.key, term.reference) == ("sex:male", "female"):
        return f"in men {'as' if effect.ratio.value >= 2 else 'than'} in women"
    return f'where {column.name} was "{level}", against "{reference}"'


def drifting(effects: Sequence[Effect]) -> list[Effect]:
    """Those whose ratio changes over time, with Bonferroni's allowance for the number of checks."""
    return [each for each in effects if p_value(each.term.drift or 0) * len(effects) < SIGNIFICANT]


def check_of(effects: Sequence[Effect]) -> str:
    if not (changing := drifting(effects)):
        hints = [f'"{each.label}"' for each in effects if p_value(each.term.drift or 0) < SIGNIFICANT]
        if not hints:
            return "The check of proportional hazards found no sign that a ratio changes over time."
        return (
            f"The check of proportional hazards hints at a change over time for {listed(hints)}. Among "
            f"{len(effects)} checks, that could be chance."
        )
    parts = [f'"{each.label}" {"rises" if (each.term.drift or 0) > 0 else "falls"}' for each in changing]
    return (
        f"The hazards are not proportional: as time passes, the ratio for {listed(parts)}. Read such a "
        "ratio as an average over the follow-up. To see early and late apart, count up to an earlier time, "
        "and then from a landmark."
    )
