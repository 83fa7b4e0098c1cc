"""Latent classes as a kind of analysis, with its form."""

from typing import Any

from django import forms

from mining.analyses.baseline.fields import OUTCOMES, CharacteristicsField
from mining.analyses.forms import SettingsForm
from mining.analyses.kind import Kind

MOST_CLASSES = 8


class ClassesForm(SettingsForm):
    heading = "The classes"
    prominent = ("variables", "classes")
    command_line = {
        "variables": "--variable VARIABLE...  One to tell classes by, in place of the usual ones."
    }

    variables = CharacteristicsField(
        label="Tell them apart by",
        help_text="Leave blank for what most patients have recorded. Outcomes are compared afterwards.",
    )
    classes = forms.IntegerField(
        label="Number of classes",
        min_value=1,
        max_value=MOST_CLASSES,
        help_text="Leave blank to let the records decide.",
    )
    starts = forms.IntegerField(label="Random starts", initial=20, min_value=1, max_value=200)
    seed = forms.IntegerField(label="Seed", initial=0, min_value=0, max_value=2**31)

    def offer(self, fields: dict[str, Any]) -> None:
        later = [key for key, variable in self.catalogue.items() if variable.is_known_later]
        fields["variables"].offer(self.catalogue, without={*OUTCOMES, *later, "age_band", "year", "hospital"})


CLASSES = Kind(
    "classes",
    "What kinds of patient do we have?",
    "Groups patients who resemble each other, says what sets each class apart, and compares their outcomes.",
    "Latent class analysis, fitted by expectation-maximisation.",
    "mining.analyses.classes.search.search",
    ClassesForm,
    json_keys=("classes", "log_likelihood", "bic", "shares"),
)
