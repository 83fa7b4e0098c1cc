"""Lays out a cohort's CUSUM as the result of an analysis."""

import numpy as np

from core.errors import UserError
from core.small_counts import rows_to_hide
from mining.algorithms.series.cusum import LIMIT
from mining.analyses.blocks import Figures, Graph, Measure, Result, Table, Text
from mining.analyses.series.counting import who_is_in
from mining.analyses.series.drift import HOW_TO_READ, Drift, cusum_plot, drifts_of
from mining.analyses.series.subjects import Subject
from mining.analyses.series.wording import day_name
from mining.analyses.study import Study

FEWEST_FOR_CUSUM = 30


def cusum_result(study: Study, subject: Subject) -> Result:
    rows = subject.rows(study)
    drifts = drifts_of(study.snapshot, rows)
    patients, left_out = who_is_in(study, rows, "date IS NOT NULL", "died IS NOT NULL AND risk IS NOT NULL")
    if patients < FEWEST_FOR_CUSUM:
        raise UserError(
            f"Fewer than {FEWEST_FOR_CUSUM} patients have a dated admission with a risk on arrival and a "
            "known outcome, which is too few for a CUSUM. The audit's Deaths page lists what the others lack."
        )
    study.run.progress(0.6, "Simulating false alarms")
    pooled = Drift(
        *map(np.concatenate, zip(*((d.days, d.died, d.risks) for d in drifts.values()), strict=True))
    )
    signals = sum(len(drift.runs) for drift in drifts.values())
    deaths, by_chance = int(pooled.died.sum()), len(pooled.days) / pooled.admissions_per_false_alarm
    verdict = "There was no signal: at no time did deaths run at twice the expected odds for long enough."
    if signals:
        verdict = (
            f"The CUSUM signalled {'once' if signals == 1 else f'{signals:,} times'}, where chance alone "
            f"would give {by_chance:.2g}. A signal is a reason to review the cases, not proof of poor care."
        )
    noticed = f"If the odds double, it signals after about {pooled.admissions_to_notice:,} admissions."
    figures = {
        "Admissions": Measure(len(pooled.days), patients),
        "Deaths": deaths,
        "Expected": Measure(round(float(pooled.risks.sum()), 1), patients),
        "Signals": Measure(signals, deaths if signals else patients),
    }
    blocks: list[Text | Figures | Graph | Table] = [
        Text(verdict, deaths if signals else patients),
        Text(f"{pooled.false_alarms} {noticed}", patients),
        Figures(figures),
    ]
    # The curve and a signal's dates tell when single patients died, so they stay inside the hospital.
    runs = [] if study.scope.verified_only else pooled.runs
    if not study.scope.verified_only:
        step, days, peaks = pooled.peaks()
        blocks.append(
            Graph(subject.name, cusum_plot(step, days, [Measure(p, 1) for p in peaks]), HOW_TO_READ)
        )
    else:
        blocks.append(_by_hospital(study, drifts))
    if runs:
        cells = [
            [day_name(last), day_name(first), admissions, died, Measure(round(expected, 1), 1)]
            for first, last, admissions, died, expected in runs
        ]
        blocks.append(Table("Signals", ["Signal", "Rising since", "Admissions", "Deaths", "Expected"], cells))
    summary = {
        "left_out": left_out,
        "admissions_per_false_alarm": pooled.admissions_per_false_alarm,
        "signals": None
        if study.scope.verified_only
        else [run._asdict() | {"first": str(run.first), "last": str(run.last)} for run in runs],
    }
    methods = (
        f"We followed {subject.definition} by a risk-adjusted CUSUM (Steiner and others, 2000) over each "
        "hospital's admissions in order of arrival. It tested for a doubling of the odds of death, with a "
        f"limit of {LIMIT}, and started again after each signal. {pooled.false_alarms}"
    )
    return Result(patients, blocks, subject.name, summary, methods)


def _by_hospital(study: Study, drifts: dict[int, Drift]) -> Table:
    names = {hospital.pk: hospital.name for hospital in study.scope.hospitals}
    counts = {pk: (len(drift.days), int(drift.died.sum())) for pk, drift in drifts.items()}
    hidden = rows_to_hide([(deaths, admissions - deaths) for admissions, deaths in counts.values()])
    rows = [
        [
            names[pk],
            *(Measure(n, 1 if at in hidden else counts[pk][0]) for n in (*counts[pk], len(drift.runs))),
        ]
        for at, (pk, drift) in enumerate(drifts.items())
    ]
    note = "The curve and the dates of signals stay inside each hospital."
    return Table("By hospital", ["Hospital", "Admissions", "Deaths", "Signals"], rows, note)
