"""The utility analysis: its settings, and how its patterns are listed."""

from collections.abc import Mapping
from typing import Any

from django import forms

from core.words import mid_sentence
from mining.analyses.blocks import MOST_PATTERNS_KEPT, Pattern
from mining.analyses.forms import ConfirmedSettingsForm, treatments_field
from mining.analyses.kind import Headline, Kind, word_items
from mining.analyses.line_notes import CONFIRMATION, LINE_COLUMNS, SHORT_LIST, line_notes
from mining.analyses.utility.charts import WEIGHTS, present
from mining.analyses.wording import had, percent
from patients.forms.cohort import Picker
from patients.warehouse.findings import Finding, findings_of


class UtilityForm(ConfirmedSettingsForm):
    prominent = ("required", "excluded")
    command_line = {"required": "--require VARIABLE:LEVEL", "excluded": "--exclude VARIABLE:LEVEL"}

    required = forms.MultipleChoiceField(label="Every pattern must include", widget=Picker)
    excluded = forms.MultipleChoiceField(label="Leave out these findings", widget=Picker)
    treatments = treatments_field()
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
        variables = sorted(self.catalogue.recordable, key=lambda variable: variable.label.casefold())
        self._offered = {f"{each.variable}:{each.level}": each for v in variables for each in findings_of(v)}
        choices = [(name, self._label(finding)) for name, finding in self._offered.items()]
        fields["required"].choices = fields["excluded"].choices = choices

    def _label(self, finding: Finding) -> str:
        return finding.label(self.catalogue, self.scope.usual_units)

    def clean(self) -> dict[str, Any]:
        """A choice such as `ldl:very_high` cleans to the code of that grade or beyond."""
        settings = super().clean()
        required, excluded = ([self._offered[x] for x in settings.get(name, [])] for name in self.prominent)
        for finding in set(required) & set(excluded):
            self.add_error(None, f"{self._label(finding)} is both included and left out.")
        if len({finding.variable for finding in required}) < len(set(required)):
            self.add_error(None, "A pattern holds one finding of each variable. Include only one of them.")
        if not settings.get("treatments") and any(f.variable in self.catalogue.treatments for f in required):
            self.add_error("treatments", "Choose this to have every pattern include a treatment.")
        return settings | {"required": [f.code for f in required], "excluded": [f.code for f in excluded]}


def _word(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    # "confirmed" is the verdict's name in the API and in files.
    return word_items(summary, pattern) | {
        "confirmed": pattern["verdict"],
        "notes": line_notes(pattern, summary),
    }


def _describe(pattern: Pattern) -> str:
    figures = f"{pattern['patients']:,} patients, {pattern['events']:,} events"
    if pattern["rate"] is not None and pattern["rest_rate"] is not None:
        figures += f"; {pattern['rate']:.1%} against {pattern['rest_rate']:.1%} of the rest"
    return " ".join([f"{figures}.", *pattern["notes"]])


def _headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline | None:
    if pattern["rate"] is None or pattern["rest_rate"] is None or summary["events"] == summary["patients"]:
        return None
    findings, event = " and ".join(map(mid_sentence, pattern["labels"])), had(summary["event"])
    return Headline(
        pattern["text"],
        pattern["patients"],
        pattern["rate"],
        pattern["rest_rate"],
        f"Of the {pattern['patients']:,} with {findings}, {percent(pattern['rate'])} {event}, "
        f"against {percent(pattern['rest_rate'])} of the rest.",
        (f"The share who {event}", "With the pattern", "The rest"),
    )


UTILITY = Kind(
    key="utility",
    title="Findings that go with an event",
    explanation="Finds the combinations of abnormal findings that weigh most in patients who had the event, "
    "and checks each on patients that the search never saw.",
    method="High-utility itemset mining (HUI-Miner). A transaction is a patient at the index visit, and a "
    "finding's utility is its weight times its distance from normal. "
    f"{CONFIRMATION} {SHORT_LIST}",
    form=UtilityForm,
    search="mining.analyses.utility.search.search",
    template="analyses/utility/result.html",
    present=present,
    word=_word,
    describe=_describe,
    headline=_headline,
    members="mining.analyses.utility.search.members",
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
        "rate_low": "Event rate, low",
        "rate_high": "Event rate, high",
        **LINE_COLUMNS,
    },
)
