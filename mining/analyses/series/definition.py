"""The analysis of a time series: its settings."""

from typing import Any

from django import forms

from core.typed_dates import read_day_or_month
from mining.analyses.forms import ParsedField, SettingsForm
from mining.analyses.kind import Kind
from mining.analyses.series.subjects import SUBJECTS


class SeriesForm(SettingsForm):
    heading = "The question"
    prominent = ("measure", "step", "change")
    command_line = {
        "measure": "--measure KEY  What to follow: attacks (the default), admissions, deaths, index_events, "
        "died_in_hospital, died_in_30_days, the key of one of the audit's indicators or delays, cusum or "
        "cusum_30_days.",
        "change": "--change DATE  Estimate the effect of a change that began then.",
    }

    measure = forms.ChoiceField(label="What to follow", initial="attacks")
    step = forms.ChoiceField(label="By", choices=[("month", "Month"), ("week", "Week")], initial="month")
    change = ParsedField(
        read_day_or_month,
        label="A change began on",
        help_text="To ask whether a new pathway helped, give its first day or month, such as Mar 2024.",
    )
    forecast = forms.IntegerField(
        label="Months or weeks to forecast",
        min_value=0,
        max_value=260,
        help_text="Blank is a year, and 0 is no forecast.",
    )
    years = forms.IntegerField(label="Most years to look back", initial=10, min_value=2, max_value=50)
    without_season = forms.BooleanField(label="Leave the season out of the trend and the change")

    def offer(self, fields: dict[str, Any]) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for subject in SUBJECTS.values():
            groups.setdefault(subject.group, []).append((subject.key, subject.name))
        fields["measure"].choices = list(groups.items())

    def clean(self) -> dict[str, Any]:
        settings = super().clean()
        subject = SUBJECTS.get(settings.get("measure", ""))
        if subject and subject.unit == "cusum" and settings.get("change"):
            self.add_error("change", "A CUSUM takes no date. For a change, follow the death rate.")
        return settings


SERIES = Kind(
    key="series",
    title="What is changing",
    explanation="Follows a count, a rate or an indicator of care by month or week. It gives the trend, the "
    "season and a forecast, and judges whether a change on a date that you name made a difference.",
    method="Quasi-likelihood regression for the trend, the season and a step; an average of structural "
    "time-series models for the forecast; Steiner's risk-adjusted CUSUM for deaths.",
    search="mining.analyses.series.search.search",
    form=SeriesForm,
    json_keys=("trend", "change", "forecast", "signals"),
)
