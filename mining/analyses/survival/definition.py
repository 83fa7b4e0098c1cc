"""Survival as a kind of analysis, with its form."""

from typing import Any

from django import forms

from mining.analyses.baseline.fields import (
    DIED_IN_HOSPITAL,
    OUTCOMES,
    CharacteristicField,
    CharacteristicsField,
)
from mining.analyses.forms import SettingsForm
from mining.analyses.kind import Kind
from patients.models import Variable
from patients.warehouse.outcomes import DEATH, EVENTS, LONGEST_HORIZON_YEARS

COX, LOGISTIC = "cox", "logistic"
MOST_ADJUSTED = 20
HORIZONS = {
    "": "The end of follow-up",
    "0.0821": "30 days",
    "0.5": "6 months",
    "1": "1 year",
    **{str(years): f"{years} years" for years in (2, 5, 10, 20)},
    "0": "The index visit or admission only",
}


class SurvivalForm(SettingsForm):
    heading = "The question"
    prominent = ("event", "horizon_years", "by", "adjust")
    command_line = {
        "event": "--event EVENT  death (the default), heart_attack (a first), any_heart_attack, "
        "died_in_hospital or a yes/no variable.",
        "horizon_years": "--horizon YEARS  Where follow-up is cut off. By default, all of it counts.",
        "by": "--by VARIABLE  A curve for each of its groups: sex, age, hospital or any variable.",
        "adjust": "--adjust VARIABLE...  It joins the groups in one model.",
    }

    event = CharacteristicField(label="Event", initial=DEATH)
    horizon_years = forms.FloatField(
        label="Count it up to",
        min_value=0,
        max_value=LONGEST_HORIZON_YEARS,
        widget=forms.Select,
        help_text="Time runs from the index, which is chosen with the patients below.",
    )
    by = CharacteristicField(
        label="Compare by", help_text="Each group gets a curve. A measurement is split by its grades."
    )
    adjust = CharacteristicsField(
        label="Adjust for",
        help_text="Each gets a ratio in the forest plot, allowing for the others. Patients in whom one is "
        "blank are left out of that model.",
    )
    model = forms.ChoiceField(
        label="Model",
        initial=COX,
        choices=[
            (COX, "Cox regression (hazard ratios), wherever the event has dates"),
            (LOGISTIC, "Logistic regression (odds ratios)"),
        ],
    )

    def offer(self, fields: dict[str, Any]) -> None:
        variables = [(v.key, v.name) for v in self.catalogue.recordable if v.kind == Variable.Kind.YES_NO]
        events = {DEATH: "Death", DIED_IN_HOSPITAL: "Death in hospital"}
        events |= {key: text.capitalize() for key, text in EVENTS.items()}
        fields["event"].catalogue = self.catalogue
        fields["event"].choices = [*events.items(), ("Other", variables)]
        horizon = self.data.get("horizon_years", "")
        own = {} if horizon in HORIZONS else {horizon: f"{horizon} years"}
        fields["horizon_years"].widget.choices = list((HORIZONS | own).items())
        fields["by"].offer(self.catalogue, "No groups", without=[*OUTCOMES, "age_band"])
        fields["adjust"].offer(self.catalogue, without=OUTCOMES)

    def clean_adjust(self) -> list[str]:
        if len(self.cleaned_data["adjust"]) > MOST_ADJUSTED:
            raise forms.ValidationError(f"Choose at most {MOST_ADJUSTED} variables.")
        return self.cleaned_data["adjust"]

    def clean(self) -> dict[str, Any]:
        settings = super().clean()
        for name, keys in (("by", [settings.get("by")]), ("adjust", settings.get("adjust", []))):
            if "event" in settings and settings["event"] in keys:
                self.add_error(name, "This is the event itself. Choose something else.")
        return settings


SURVIVAL = Kind(
    "survival",
    "Who lives longer, and why?",
    "Survival curves for any groups, and how much each factor matters once the others are allowed for.",
    "Kaplan-Meier or cumulative incidence, the log-rank test, and Cox or logistic regression.",
    "mining.analyses.survival.search.search",
    SurvivalForm,
    json_keys=("log_rank", "effects"),
)
