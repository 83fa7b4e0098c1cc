"""Says in plain words what a series shows, and in a paper's words how it was analysed."""

import calendar
from dataclasses import dataclass
from datetime import date

import numpy as np

from core.statistics.estimate import Estimate
from core.words import listed
from mining.algorithms.series.forecast import Forecast
from mining.algorithms.series.periods import TimeSeries, first_day, period_name, period_of
from mining.algorithms.series.regression import Fit
from mining.analyses.series.subjects import Subject


def day_name(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _is_clear(ratio: Estimate) -> bool:
    return bool(ratio.low > 1 or ratio.high < 1)


def _percent_range(ratio: Estimate) -> str:
    return f"95% interval {ratio.low - 1:+.1%} to {ratio.high - 1:+.1%}".replace("-", "−")


@dataclass(frozen=True, eq=False)
class Reading:
    subject: Subject
    series: TimeSeries
    fit: Fit
    change: date | None

    @property
    def scale(self) -> int:
        return 100 if self.series.unit == "share" else 1

    @property
    def ratio_name(self) -> str:
        return {"count": "rate ratio", "share": "odds ratio", "median": "ratio of medians"}[self.series.unit]

    @property
    def rival(self) -> str:
        return f"the same {self.series.step} last year"

    @property
    def span(self) -> str:
        first, last = (period_name(each, self.series.step) for each in self.series.periods[[0, -1]])
        return f"from {first} to {last}"

    @property
    def _what(self) -> str:
        return {"count": "the count", "share": "the share", "median": "the median"}[self.series.unit]

    def average(self, values: np.ndarray, where: slice | np.ndarray) -> float:
        """Of a count for a period, or weighted by the cases, in the unit that is shown."""
        sizes = self.series.sizes[where]
        weights = sizes if self.series.unit != "count" and sizes.any() else None
        return self.scale * float(np.average(values[where], weights=weights))

    def amount(self, value: float) -> str:
        each = f" a {self.series.step}" if self.series.unit == "count" else ""
        return f"{value:,.{1 if value < 20 else 0}f}{self.subject.suffix}{each}"

    @property
    def of_change(self) -> str:
        effect = self.fit.change
        assert effect and self.change
        real, without = (self.average(each, effect.is_after) for each in (self.fit.fitted, effect.without))
        figures = (
            f"{self._what} has been about {self.amount(real)}, where the trend"
            f"{' and the season' if self.fit.season else ''} alone would have given {self.amount(without)} "
            f"({self.ratio_name} {effect.ratio.short}, 95% interval {effect.cautious.range})."
        )
        since = f"Since {day_name(self.change)}"
        if _is_clear(effect.cautious):
            return (
                f"There was a {'rise' if real > without else 'fall'} after the change. {since} {figures} "
                "Anything else that changed at that time could also explain it."
            )
        return f"There was no clear step at the change. {since} {figures} That difference may be chance."

    @property
    def of_trend(self) -> str:
        yearly, year = self.fit.yearly, self.series.per_year
        opening = f"Apart from the change, {self._what}" if self.change else self._what.capitalize()
        odds = " in its odds" if self.series.unit == "share" else ""
        pace = f"{abs(yearly.value - 1):.1%} a year{odds} ({_percent_range(yearly)})"
        if not _is_clear(yearly):
            way = "rise" if yearly.value > 1 else "fall"
            return f"{opening} shows no clear trend {self.span}: a {way} of {pace} may be chance."
        sentence = f"{opening} {'rose' if yearly.value > 1 else 'fell'} {self.span}, by {pace}."
        if self.change:
            return sentence
        first, last = (self.average(self.fit.fitted, part) for part in (slice(year), slice(-year, None)))
        ends = f"from {self.amount(first)} in the first year to {self.amount(last)} in the last"
        return f"{sentence} The trend runs {ends}."

    @property
    def of_season(self) -> str:
        if not (season := self.fit.season):
            return ""
        if season.p >= 0.05:
            return "There is no clear season."
        highest, lowest = calendar.month_name[season.highest], calendar.month_name[season.lowest]
        what = "its odds are" if self.series.unit == "share" else "it is"
        return f"It has a season: {what} highest around {highest}, {season.ratio - 1:.0%} above {lowest}."

    def of_forecast(self, made: Forecast) -> str:
        ahead, test = len(made.periods), made.back_test
        coming = f"the next {ahead} {self.series.step}s" if ahead > 1 else f"the next {self.series.step}"
        expected = self.amount(self.scale * made.values.value.mean())
        if made.repeats is not None:
            tested = (
                f"It repeats {self.rival}, which the model did not beat when both were tested on the past."
            )
        elif test.last_year_wins:
            tested = (
                f"Tested on the past, {self.rival} did better, but some of those have no value to repeat."
            )
        else:
            gain = 1 - test.model / test.last_year
            tested = f"Tested on the past, its errors were {gain:.0%} smaller than those of {self.rival}."
        return f"The forecast for {coming} is about {expected}. {tested}"

    def methods(self, made: Forecast | None) -> str:
        step, unit = self.series.step, self.series.unit
        model = {
            "count": f"quasi-Poisson regression, with the days of each {step} as an offset",
            "share": f"quasi-binomial regression, weighted by each {step}'s denominator",
            "median": f"quasi-likelihood regression with a log link, weighted by each {step}'s cases",
        }[unit]
        terms = ["a linear trend"]
        if self.fit.season:
            terms.append("two pairs of yearly harmonics")
        if self.change:
            terms.append(f"a step on {day_name(self.change)} (an interrupted time series)")
        sentences = [
            f"We followed {self.subject.definition}, over the {len(self.series)} whole {step}s {self.span}.",
            f"We fitted {listed(terms)} by {model}.",
            f"The lag-one autocorrelation of the residuals was {self.fit.autocorrelation:.2f}. The "
            "95% intervals allow for first-order autocorrelation and for a wandering level, each weighted by "
            "its restricted likelihood.",
        ]
        if self.change:
            sentences.append("The step's interval is also given without that allowance.")
            if first_day(period_of(self.change, step), step) != np.datetime64(self.change):
                sentences.append(f"The {step} that the step cut in two was left out.")
        if made:
            used = "the model" if made.repeats is None else self.rival
            sentences.append(
                f"We forecast {len(made.periods)} {step}s, with 95% prediction intervals. An average of "
                f"structural time-series models, weighted by likelihood, was compared with {self.rival} by "
                "the mean absolute error of forecasts up to a year ahead from "
                f"{made.back_test.origins} rolling origins, and {used} was used."
            )
        return " ".join(sentences)
