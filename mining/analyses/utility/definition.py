"""The utility analysis: its settings, and how its patterns are listed."""

from collections.abc import Mapping
from typing import Any

from django import forms

from mining.analyses.blocks import MOST_PATTERNS_KEPT, Pattern
from mining.analyses.forms import ConfirmedSettingsForm
from mining.analyses.kind import Kind, word_items
from mining.analyses.utility.charts import present
from mining.analyses.utility.opening import headline
from patients.forms.cohort import Picker, finding_choices

WEIGHTS = {
    "catalogue": "Set in the catalogue",
    "learned": "Learned from the Naive Bayes evidence for this event",
}


class UtilityForm(ConfirmedSettingsForm):
    prominent = ("required", "excluded")
    command_line = {"required": "--require VARIABLE:LEVEL", "excluded": "--exclude VARIABLE:LEVEL"}

    required = forms.MultipleChoiceField(label="Every pattern must include", widget=Picker)
    excluded = forms.MultipleChoiceField(label="Leave out these findings", widget=Picker)
    top = forms.IntegerField(
        label="Patterns to look at", initial=2000, min_value=1, max_value=MOST_PATTERNS_KEPT
    )
    min_utility = forms.IntegerField(
        label="Or every pattern with a weight of at least", min_value=1, max_value=2**62
    )
    max_size = forms.IntegerField(label="Most findings in a pattern", initial=4, min_value=1, max_value=100)
    weights = forms.ChoiceField(
        label="Weights of findings", choices=list(WEIGHTS.items()), initial="catalogue"
    )
    among = forms.ChoiceField(
        label="Search among",
        choices=[("events", "Patients who had the event"), ("all", "All patients")],
        initial="events",
    )
    strategy = forms.ChoiceField(
        choices=[("auto", "Fastest for the data"), ("hui-miner", "HUI-Miner's utility lists")], initial="auto"
    )

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        abnormal = finding_choices(self.catalogue, abnormal_only=True)
        fields["required"].choices = fields["excluded"].choices = abnormal

    def clean(self) -> dict[str, Any]:
        settings = super().clean()
        for finding in set(settings.get("required", [])) & set(settings.get("excluded", [])):
            self.add_error(None, f"{self.catalogue.finding_label(finding)} is both included and left out.")
        return settings


def _word(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    return word_items(summary, pattern) | {"confirmed": pattern["verdict"]}  # Its name in the API and CSV.


def _describe(pattern: Pattern) -> str:
    figures = f"{pattern['patients']:,} patients, {pattern['events']:,} events"
    if pattern["rate"] is not None and pattern["rest_rate"] is not None:
        figures += f"; {pattern['rate']:.1%} against {pattern['rest_rate']:.1%} of the rest"
    return figures


UTILITY = Kind(
    key="utility",
    title="Findings that go with an event",
    explanation="Finds the combinations of abnormal findings that weigh most in patients who had the event, "
    "and checks each on patients that the search never saw.",
    method="High-utility itemset mining (HUI-Miner). A transaction is a patient at the index visit, and a "
    "finding's utility is its weight times its distance from normal. Confirmation takes Fisher's exact "
    "and the Cochran-Mantel-Haenszel test on the held-out patients, at a false discovery rate of 5%.",
    form=UtilityForm,
    search="mining.analyses.utility.search.search",
    template="analyses/utility/result.html",
    present=present,
    word=_word,
    describe=_describe,
    headline=headline,
    members="mining.analyses.utility.members.members",
    has_outcome=True,
    columns={
        "text": "Pattern",
        "patients": "Patients",
        "events": "Events",
        "rate": "Event rate",
        "rest_rate": "Event rate of the rest",
        "risk": "Relative risk",
        "risk_low": "Relative risk, low",
        "risk_high": "Relative risk, high",
        "adjusted_risk": "Adjusted relative risk",
        "adjusted_risk_low": "Adjusted relative risk, low",
        "adjusted_risk_high": "Adjusted relative risk, high",
        "held_out_risk": "Relative risk in held-out patients",
        "q": "q-value",
        "confirmed": "Confirmed",
        "folded": "Adds nothing to a shorter or stronger one",
        "utility": "Weight",
    },
)
