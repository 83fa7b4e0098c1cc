"""The settings of the rule, sequence and star analyses."""

from typing import Any

from django import forms

from core.errors import UserError
from mining.algorithms.thresholds import Support, exact, share
from mining.analyses.forms import (
    ConfirmedSettingsForm,
    ParsedField,
    SettingsForm,
    VariablesField,
    treatments_field,
)
from mining.analyses.rules.conditions import DEATH, HEART_ATTACK, Vocabulary
from mining.analyses.uploads import UploadField

EVENT, ANYTHING, NOTHING = "event", "anything", "none"
MOST_OWN_CONDITIONS = 50
LONGEST_DAYS = 36_525


class LinesInput(forms.Textarea):
    """A list, from a command or the API, counts as its lines."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        return "\n".join(data.getlist(name))


class SupportForm(ConfirmedSettingsForm):
    """What all three have. A subclass gives its own `defaults`."""

    defaults: dict[str, object] = {}
    command_line = {"leave_out": "--leave-out VARIABLE"}

    min_support = ParsedField(
        Support.parse, label="Seen in at least", help_text="A number of patients, or a share such as 2%."
    )
    max_conditions = forms.IntegerField(
        label="Most conditions, not counting a rule's “then”", min_value=1, max_value=10
    )
    leave_out = VariablesField(label="Leave out")
    search_all = forms.BooleanField(
        label="Search all the patients", help_text="Finds everything that passes, but can confirm nothing."
    )
    keep_all = forms.BooleanField(
        label="List all that are found", help_text="Also the redundant ones, and those under a threshold."
    )

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        self.vocabulary = Vocabulary(self.catalogue, self.scope.usual_units)
        self.graded = [variable for variable in self.catalogue.recordable if variable.levels]
        fields["leave_out"].offer(self.catalogue, self.graded)
        for name, value in self.defaults.items():
            fields[name].initial = value


class IfThenForm(SupportForm):
    prominent: tuple[str, ...] = ("then", "conditions")
    right_sides: list[tuple[str, str]] = []
    command_line = {
        "conditions": '--condition TEXT...  A condition of your own, such as "LDL above 4.9 mmol/L".'
    }

    then = forms.ChoiceField(label="The rules end in “then…”")
    conditions = forms.CharField(
        label="Your own conditions",
        widget=LinesInput({"rows": 2}),
        help_text="One on each line, such as “LDL above 4.9 mmol/L”. The usual cut points are tried too.",
    )
    treatments = treatments_field()
    min_confidence = ParsedField(
        share, label="Least confidence", initial="0", help_text="How often a rule must hold, such as 30%."
    )
    min_lift = ParsedField(
        exact, label="Least lift", help_text="By how many times it must beat the usual rate."
    )

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        findings = [each for variable in self.graded for each in self.vocabulary.usual(variable)]
        offered = {"A finding": findings, "A group of findings": self.vocabulary.groups_above(findings)}
        # One class of a scale can be an ending too.
        classes = [
            f"{v.key}:{level}" for v in self.graded if v.choices for level in v.levels if v.distance(level)
        ]
        offered["A finding"] = list(
            {each.key: each for each in [*findings, *map(self.vocabulary.__getitem__, classes)]}.values()
        )
        fields["then"].choices = self.right_sides + [
            (heading, [(each.key, each.label) for each in sorted(listed, key=lambda c: c.label.casefold())])
            for heading, listed in offered.items()
        ]

    def clean_conditions(self) -> list[str]:
        lines = [line.strip() for line in self.cleaned_data["conditions"].splitlines() if line.strip()]
        if len(lines) > MOST_OWN_CONDITIONS:
            raise forms.ValidationError(f"Give at most {MOST_OWN_CONDITIONS} conditions.")
        try:
            return list(dict.fromkeys(self.vocabulary[line].key for line in lines))
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None


class RulesForm(IfThenForm):
    defaults = {"then": EVENT, "min_support": "0.5%", "max_conditions": 3, "min_lift": "1.2"}
    right_sides = [(EVENT, "The event chosen above"), (ANYTHING, "Any finding")]
    command_line = {"then": "--then event|anything|VARIABLE:LEVEL"}

    visit = forms.ChoiceField(
        label="For rules that end in a finding, look at",
        choices=[("latest", "Each patient's latest visit"), ("first", "Each patient's first visit")],
        initial="latest",
    )
    itemsets = forms.ChoiceField(
        label="Make rules from",
        choices=[
            ("all", "All combinations"),
            ("closed", "Closed ones: nothing can be added without losing patients"),
            ("maximal", "Maximal ones: nothing can be added and still be common enough"),
        ],
        initial="all",
    )

    @property
    def uses_outcome(self) -> bool:
        return (self.data.get("then") or EVENT) == EVENT


class SequencesForm(IfThenForm):
    command_line = {"then": "--then heart_attack=yes|death=yes|anything|none|VARIABLE:LEVEL"}
    prominent = ("then", "max_gap", "conditions")
    defaults = {"then": HEART_ATTACK, "min_support": "0.5%", "max_conditions": 2, "min_lift": "1"}
    right_sides = [
        *((HEART_ATTACK, "A heart attack"), (DEATH, "Death"), (ANYTHING, "Anything")),
        (NOTHING, "No “then”: list the common sequences"),
    ]

    max_gap = forms.IntegerField(
        label="Most days from one step to the next",
        min_value=1,
        max_value=LONGEST_DAYS,
        help_text="Blank is no limit.",
    )

    def clean_conditions(self) -> list[str]:
        keys = super().clean_conditions()
        if any(self.vocabulary[key].direction == "older" for key in keys):
            raise forms.ValidationError(
                "A sequence holds what was recorded on each day, so not “last measured”."
            )
        return keys


class RetestForm(SettingsForm):
    prominent = ("file",)
    command_line = {"file": "FILE"}

    file = UploadField(
        label="Exported rules", help_text="The PMML or CSV download of a result, from any hospital."
    )

    def clean_file(self) -> list[str]:
        if len(self.cleaned_data["file"]) != 1:
            raise forms.ValidationError("Choose one file.")
        return self.cleaned_data["file"]
