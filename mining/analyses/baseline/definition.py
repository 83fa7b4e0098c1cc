"""The baseline table as a kind of analysis, with its form."""

from typing import Any

from django import forms

from mining.analyses.baseline.fields import CharacteristicField, CharacteristicsField
from mining.analyses.forms import SettingsForm
from mining.analyses.kind import Kind


class BaselineForm(SettingsForm):
    heading = "The table"
    prominent = ("by", "variables")
    command_line = {
        "by": "--by VARIABLE  A column for each of its groups: sex, age, hospital, death or any variable.",
        "variables": "--variable VARIABLE...  A row, in place of the usual ones.",
    }

    by = CharacteristicField(
        label="Compare by", help_text="Each group gets a column. A measurement is split by its grades."
    )
    variables = CharacteristicsField(
        label="Rows",
        help_text="Leave blank for age, sex, risk factors, history, vital signs and the usual blood tests.",
    )
    numbers = forms.ChoiceField(
        label="Give measurements as",
        initial="auto",
        choices=[
            ("auto", "Mean and SD, or median and quartiles where skewed"),
            ("mean", "Mean and SD"),
            ("median", "Median and quartiles"),
        ],
    )

    def offer(self, fields: dict[str, Any]) -> None:
        fields["by"].offer(self.catalogue, "No groups", without=["age_band"])
        fields["variables"].offer(self.catalogue)


BASELINE = Kind(
    "baseline",
    "Who are these patients?",
    "The first table of a paper: age, sex, history and measurements, side by side for any groups.",
    "Counts, means or medians, and standardised differences, at each patient's index.",
    "mining.analyses.baseline.search.search",
    BaselineForm,
    json_keys=("groups", "rows"),
)
