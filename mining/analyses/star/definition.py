"""The star analysis: its settings, and what its page adds to that of the rules."""

from dataclasses import replace
from typing import Any

from django import forms

from core.statistics.estimate import HIDDEN
from mining.analyses.blocks import Figures
from mining.analyses.line_notes import CONFIRMATION, SHORT_LIST
from mining.analyses.rules.definition import RULES
from mining.analyses.rules.forms import LONGEST_DAYS, NOTHING, SupportForm
from mining.models import Analysis
from patients.models import Variable

GROUPINGS = {
    "attack_type": "Type of heart attack",
    "sex": "Sex",
    "stage": "Staging result",
    "therapy": "Therapy",
    NOTHING: "Do not compare",
}


class StarForm(SupportForm):
    prominent = ("group", "stage", "therapy")
    defaults = {"min_support": "15%", "max_conditions": 3}
    command_line = {"stage": "--stage VARIABLE", "therapy": "--therapy VARIABLE"}

    group = forms.ChoiceField(label="Compare by", choices=list(GROUPINGS.items()), initial="attack_type")
    stage = forms.ChoiceField(
        label="Staging result", help_text="Such as an angiogram. It goes with the tests near it."
    )
    therapy = forms.ChoiceField(help_text="Each test then says whether it fell during this treatment.")
    stage_days = forms.IntegerField(
        label="Days either side for which a staging result holds",
        initial=500,
        min_value=0,
        max_value=LONGEST_DAYS,
    )
    baseline = forms.CharField(
        label="Group to show first",
        max_length=200,
        help_text="Blank takes the group without the attack, stage or therapy, or else the largest.",
    )
    count = forms.ChoiceField(
        choices=[("patients", "Patients, each once"), ("facts", "Test results")], initial="patients"
    )
    normal_results = forms.BooleanField(label="Include normal results")

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        fields["stage"].choices = fields["therapy"].choices = [("", "None")]
        for variable in sorted(self.graded, key=lambda variable: variable.label.casefold()):
            is_treatment = self.vocabulary.branch(variable) == "treatments"
            if not is_treatment or variable.kind == Variable.Kind.YES_NO:
                fields["therapy" if is_treatment else "stage"].choices += [(variable.key, variable.label)]

    def clean(self) -> dict[str, Any]:
        settings = super().clean()
        if settings.get("group") in ("stage", "therapy") and settings.get(settings["group"]) == "":
            self.add_error(settings["group"], "Choose the one to compare by.")
        return settings


def _overview(analysis: Analysis) -> list[Figures]:
    summary = analysis.summary
    figures = {"Patients": summary["patients"], "Test results, one for each test and day": summary["facts"]}
    unit = "results" if summary["definition"]["count"] == "facts" else "patients"
    groups = {f"{each['label']}, {unit}": each["count"] or HIDDEN for each in summary["groups"]}
    return [Figures(figures | groups | {"Patterns found": summary["found"], "Kept": analysis.pattern_count})]


STAR = replace(
    RULES,
    key="star",
    title="Test results in their circumstances",
    explanation="Takes every test result with who had it, when, where, at what stage and on what treatment, "
    "and shows what is commoner in one group of patients than in any other.",
    method="Star-schema patterns (after Silva and Antunes). A fact is one test on one day, with that day's "
    "repeats averaged. A pattern is typical of the group in which it is commonest, and is tested against the "
    f"group that comes nearest. {CONFIRMATION} {SHORT_LIST}",
    form=StarForm,
    search="mining.analyses.star.search.search",
    has_outcome=False,
    overview=_overview,
)
