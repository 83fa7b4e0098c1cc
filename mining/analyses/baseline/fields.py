"""Form fields that choose characteristics: the catalogue's variables, and those that every patient has."""

from collections.abc import Collection
from typing import Any

from django import forms

from patients.catalogue.current import Catalogue
from patients.forms.cohort import Picker
from patients.models import Variable

OF_THE_PATIENT = {
    "age": "Age",
    "age_band": "Age band",
    "sex": "Sex",
    "attack_type": "Type of heart attack",
    "year": "Year",
    "hospital": "Hospital",
}
DIED_IN_HOSPITAL = "died_in_hospital"
OUTCOMES = {
    DIED_IN_HOSPITAL: "Died in hospital",
    "died_in_30_days": "Died within 30 days",
    "death": "Died at any time",
    "heart_attack": "Heart attack at any time",
}
_COUNTABLE = (Variable.Kind.NUMBER, Variable.Kind.YES_NO, Variable.Kind.CHOICE)


def is_known_later(key: str, catalogue: Catalogue) -> bool:
    """Whether it is a treatment, a complication or an outcome, and so not known at the index."""
    return key in OUTCOMES or (key not in OF_THE_PATIENT and catalogue[key].is_known_later)


def _sections(catalogue: Catalogue, without: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    sections = {"The patient": list(OF_THE_PATIENT.items()), "Outcomes": list(OUTCOMES.items())}
    for variable in catalogue.recordable:
        if variable.kind in _COUNTABLE and variable.key not in OF_THE_PATIENT | OUTCOMES:
            section = catalogue[variable.parent_id].label if variable.parent_id else "Other"
            sections.setdefault(section, []).append((variable.key, variable.label))
    kept = {name: [each for each in choices if each[0] not in without] for name, choices in sections.items()}
    return {name: choices for name, choices in kept.items() if choices}


class CharacteristicField(forms.ChoiceField):
    """One characteristic, by its key or by any of the catalogue's names for it. Cleans to the key."""

    default_error_messages = {"invalid_choice": '"%(value)s" is no variable that can be used here.'}

    def offer(self, catalogue: Catalogue, blank: str, without: Collection[str] = ()) -> None:
        self.catalogue = catalogue
        self.choices = [("", blank), *_sections(catalogue, without).items()]

    def key_of(self, name: str) -> str:
        if self.valid_value(key := name.strip().lower()):
            return key
        variable = self.catalogue.named(name)
        return variable.key if variable else name

    def to_python(self, value: Any) -> Any:
        return self.key_of(super().to_python(value))


class CharacteristicsField(CharacteristicField, forms.MultipleChoiceField):
    """Several, in the order given."""

    widget = Picker
    MOST = 60

    def offer(self, catalogue: Catalogue, blank: str = "", without: Collection[str] = ()) -> None:
        self.catalogue = catalogue
        self.choices = [each for choices in _sections(catalogue, without).values() for each in choices]

    def to_python(self, value: Any) -> list[str]:
        names = forms.MultipleChoiceField.to_python(self, value) or []
        if len(names) > self.MOST:
            raise forms.ValidationError(f"Choose at most {self.MOST} variables.")
        return list(dict.fromkeys(self.key_of(name) for name in names if name))
