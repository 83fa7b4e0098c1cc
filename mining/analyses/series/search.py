"""Runs the analysis of a time series, and lays out its result."""

from dataclasses import replace
from typing import Any

import numpy as np

from core.charts import Axis, Plot, ReferenceLine, Series
from core.charts.colours import BLUE, GREY, INK, ORANGE, VERMILION
from core.statistics.estimate import Estimate
from mining.algorithms.series.files import findings_data
from mining.algorithms.series.forecast import Forecast, forecast
from mining.algorithms.series.periods import first_day, period_name
from mining.algorithms.series.regression import fit_series
from mining.analyses.blocks import Entry, Graph, Measure, Result, Table, Text
from mining.analyses.series.counting import Counted, count_series
from mining.analyses.series.signals import cusum_result
from mining.analyses.series.subjects import SUBJECTS, Subject
from mining.analyses.series.wording import Reading, day_name
from mining.analyses.study import Study

YEARS_BESIDE_FORECAST = 3


def search(study: Study) -> Result:
    subject = SUBJECTS[study.settings["measure"]]
    if subject.is_outcome:
        study.snapshot.cohort.require_no_hindsight(study.catalogue)
    study.run.progress(0.3, "Counting")
    return cusum_result(study, subject) if subject.unit == "cusum" else _series(study, subject)


def _series(study: Study, subject: Subject) -> Result:
    counted = count_series(study, subject)
    change = study.settings["change"]
    ahead = study.settings["forecast"]
    series, patients = counted.series, counted.patients
    study.run.progress(0.6, "Fitting")
    fit = fit_series(series, change, has_season=not study.settings["without_season"])
    made = None if ahead == 0 else forecast(series, ahead or series.per_year)
    reading = Reading(subject, series, fit, change)
    layout = _Layout(reading, counted, study.scope.fewest_patients)
    sentences = [reading.of_change if change else "", f"{reading.of_trend} {reading.of_season}".strip()]
    blocks: list[Text | Graph | Table] = [Text(text, patients) for text in sentences if text]
    summary = findings_data(series, fit, made) | {"left_out": counted.left_out}
    if made:
        behind = layout.behind_forecast(made)
        blocks.append(Text(reading.of_forecast(made), max(behind)))
        summary["forecast"] = list(map(Entry, summary["forecast"], behind))
    blocks += [layout.history(), layout.effects(), *(layout.forecast(made) if made else ())]
    if layout.gives_away_counts:
        summary |= dict.fromkeys(["dispersion", "autocorrelation", "back_test", "season"])
        summary |= {key: _coarse(summary[key]) for key in ("trend", "change")}
    title = f"{subject.name}, by {series.step}" + (f", around {day_name(change)}" if change else "")
    return Result(patients, blocks, title, summary, reading.methods(made))


def _coarse(data: Any) -> Any:
    return (
        {key: _coarse(each) for key, each in data.items()}
        if isinstance(data, dict)
        else data and round(data, 3)
    )


class _Layout:
    def __init__(self, reading: Reading, counted: Counted, fewest: int) -> None:
        self.reading, self.series, self.fit = reading, reading.series, reading.fit
        self.behind, self.patients = counted.behind, counted.patients
        self.hides = any(0 < each < fewest for each in self.behind)
        # An exact fitted curve or error is an equation in the counts, from which hidden ones could be solved.
        self.gives_away_counts = self.hides and self.series.unit == "count"

    def _days(self, periods: np.ndarray) -> list[str]:
        return first_day(periods, self.series.step).astype(str).tolist()

    def _shown(self, value: float) -> float:
        return round(self.reading.scale * float(value), 1)

    def _observed(self, start: int = 0) -> Series:
        series, known = self.series, [at for at in range(start, len(self.series)) if self.series.is_known[at]]
        shown = int if series.unit == "count" else self._shown
        values = [Measure(shown(series.values[at]), self.behind[at]) for at in known]
        # A line would run across a hidden period as if it were known.
        return Series(
            "Observed", values, BLUE, "points" if self.hides else "curve", self._days(series.periods[known])
        )

    def _curve(self, name: str, values: np.ndarray, where: slice | np.ndarray, colour: str) -> Series:
        cells = [Measure(self._shown(value), self.patients) for value in values[where]]
        return Series(name, cells, colour, "curve", self._days(self.series.periods[where]), is_dashed=True)

    def _plot(self, drawn: list[Series]) -> Plot:
        suffix = self.reading.subject.suffix
        titles = {
            "count": f"Number in the {self.series.step}",
            "share": "Share",
            "median": f"Median,{suffix}",
        }
        y = Axis(titles[self.series.unit], suffix if self.series.unit == "share" else "")
        return Plot(drawn, x=Axis(self.series.step.capitalize(), is_dates=True), y=y)

    def history(self) -> Graph:
        drawn, change = [self._observed()], self.reading.change
        note = f"This is {self.reading.subject.definition}."
        if not self.gives_away_counts:
            name = "Trend and season" if self.fit.season else "Trend"
            drawn.append(replace(self._curve(name, self.fit.fitted, slice(None), ORANGE), is_dashed=False))
            if effect := self.fit.change:
                drawn.append(self._curve("Had nothing changed", effect.without, effect.is_after, INK))
        if self.hides:
            note += f" {self.series.step.capitalize()}s that rest on too few patients are not shown."
        lines = [ReferenceLine(change.isoformat(), "x", "The change", GREY)] if change else []
        return Graph(self.reading.subject.name, replace(self._plot(drawn), lines=lines), note)

    def effects(self) -> Table:
        ratios = {"Each year against the one before": self.fit.yearly}
        if effect := self.fit.change:
            ratios["After the change"] = effect.cautious
            ratios[f"After the change, if {self.series.step}s were independent"] = effect.ratio
        rows = [
            [name, Measure(Estimate.of(np.round(list(r), 3), decimals=3), self.patients)]
            for name, r in ratios.items()
        ]
        columns = ["Comparison", f"{self.reading.ratio_name.capitalize()} (95% interval)"]
        return Table("Estimates", columns, rows, "A ratio of 1 is no difference.")

    def behind_forecast(self, made: Forecast) -> list[int]:
        """A value that repeats last year's rests on that period's patients."""
        if made.repeats is None:
            return [self.patients] * len(made.periods)
        return [self.behind[at] or self.patients for at in made.repeats]

    def forecast(self, made: Forecast) -> list[Graph | Table]:
        step, test = self.series.step, made.back_test
        cells = [
            Measure(Estimate.of(map(self._shown, limits)), patients)
            for *limits, patients in zip(*made.values, self.behind_forecast(made), strict=True)
        ]
        drawn = [
            self._observed(max(len(self.series) - YEARS_BESIDE_FORECAST * self.series.per_year, 0)),
            Series(
                "Forecast", cells, VERMILION, "line", self._days(made.periods), has_band=True, is_dashed=True
            ),
        ]
        note = (
            f"From {period_name(made.periods[0], step)}. Each {step} should fall in the band 95 times in 100."
        )
        if self.series.unit != "count":
            note += " It assumes as many cases as in the last year."
        errors = {"The model": test.model, self.reading.rival.capitalize(): test.last_year}
        rows = [
            [name, Measure(self._shown(error), 1 if self.gives_away_counts else self.patients), used]
            for (name, error), used in zip(
                errors.items(), ("Yes", "No") if made.repeats is None else ("No", "Yes"), strict=True
            )
        ]
        unit = {"count": "", "share": ", points", "median": f",{self.reading.subject.suffix}"}[
            self.series.unit
        ]
        tested = f"Of forecasts up to a year ahead, made in turn at each of the last {test.origins} {step}s."
        return [
            Graph("Forecast", self._plot(drawn), note),
            Table("The forecast, tested on the past", ["Method", f"Mean error{unit}", "Used"], rows, tested),
        ]
