"""The episode analysis: its settings, and how its patterns are listed."""

from typing import Any

from django import forms

from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Pattern
from mining.analyses.episodes.charts import curve_chart, headline, named_episodes, overview, present
from mining.analyses.episodes.vocabulary import event_names, followed_variables, word_episode
from mining.analyses.forms import ConfirmedSettingsForm, ParsedField, VariablesField, treatments_field
from mining.analyses.kind import Kind
from mining.analyses.wording import days_in

STEPS = ("first", "then", "then_also")


class EpisodesForm(ConfirmedSettingsForm):
    prominent = ("consequent", "variables", "max_gap")
    command_line = {
        "consequent": "--consequent EVENT  VARIABLE:LEVEL, first_heart_attack, second_heart_attack or death.",
        "variables": "--variable KEY",
        "first": "--first EVENT  Also give the curve of the episode that starts so.",
        "then": "--then EVENT  Its second event.",
        "then_also": "--then-also EVENT  Its third.",
    }

    consequent = forms.ChoiceField(label="What comes before")
    variables = VariablesField(label="Look only at", help_text="Variables or whole groups. Blank takes all.")
    max_gap = ParsedField(
        days_in,
        label="Longest time from one event to the next",
        help_text="Such as 30 days or 18 months. Blank fits it to the records.",
    )
    min_support = ParsedField(
        Support.parse,
        label="Fewest cases",
        help_text="A count, or a percentage of the patients. Blank fits it to the records.",
    )
    min_confidence = forms.DecimalField(
        label="Least share that is followed by the event (%)",
        initial=0,
        min_value=0,
        max_value=100,
        decimal_places=4,
    )
    decrease = forms.DecimalField(
        label="Fall after the best window (%)",
        initial=10,
        min_value=0.01,
        max_value=100,
        decimal_places=4,
        help_text="A window is the best once the share has fallen by this much of itself.",
    )
    max_size = forms.IntegerField(
        label="Most events in a sequence, the last included", initial=3, min_value=2, max_value=8
    )
    treatments = treatments_field()
    first = forms.ChoiceField(label="Also draw the curve of: first")
    then = forms.ChoiceField(label="then")
    then_also = forms.ChoiceField(label="and then")

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        events = list(event_names(self.catalogue, self.scope.usual_units).items())
        fields["consequent"].choices = [("", "Each of: a first heart attack, a second, and death"), *events]
        fields["variables"].offer(self.catalogue, followed_variables(self.catalogue))
        for step in STEPS:
            fields[step].choices = [("", "Nothing"), *events]


def _describe(pattern: Pattern) -> str:
    return f"base rate {pattern['base_rate']:.1%}" + ("" if pattern["verdict"] else "; may be chance")


EPISODES = Kind(
    key="episodes",
    title="What comes before an event, and how soon",
    explanation="Follows each patient's findings, treatments and habits, and finds the events and "
    "sequences that are followed by a heart attack, or by any event that you choose, more often than usual.",
    method="Episode rules (after WinMiner): minimal occurrences under a largest gap, at the first local "
    "maximum of confidence over the window, or at the highest if it never falls. The base rate is that of "
    "all patients still followed at the same points in time. What was found in one part of the patients is "
    "confirmed in the other, at a false discovery rate of 5%: each case is compared with up to ten controls "
    "of the same sex and age who were still free of the event as long after their own start.",
    form=EpisodesForm,
    search="mining.analyses.episodes.search.search",
    template="analyses/episodes/result.html",
    word=word_episode,
    headline=headline,
    overview=overview,
    chart=curve_chart,
    members="mining.analyses.episodes.search.members",
    marked=lambda pattern: pattern.get("left_patients"),
    describe=_describe,
    present=present,
    asked_for=named_episodes,
    columns={
        "text": "Rule",
        "window_days": "Window (days)",
        "cases": "Cases",
        "patients": "Patients",
        "left_sides": "Times that the earlier events were seen",
        "confidence": "Share followed by the event",
        "confidence_low": "Share, low",
        "confidence_high": "Share, high",
        "base_rate": "Base rate",
        "ratio": "Times the base rate",
        "median_days": "Median time to the event (days)",
        "is_clear": "Confirmed",
        "sort": "Kind",
    },
)
