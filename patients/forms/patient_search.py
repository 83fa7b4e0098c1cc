"""The form that searches, filters, sorts and pages a hospital's patients, without counting them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from accounts.models import User
from core.lists import LAST_PAGE, PER_PAGE, UncountedPage
from core.shortcuts import LARGEST_ID
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, Role
from patients.catalogue.current import current_catalogue
from patients.models import Patient, SavedCohort
from patients.models.patient import NEVER_SEEN
from patients.records.dates import today_in
from patients.search.similar_names import near_matches
from patients.search.text import matching
from patients.warehouse.cohorts import Cohort
from patients.warehouse.patient_filters import GAPS, in_cohort, lacking, with_finding

ORDERS = {
    "name": "sort_name",
    "number": "record_number",
    "birth": "birth_day",
    "visit": "recency",
    "followed": "followed_to_day",
    "id": "pk",
}
OUTCOMES = {
    "attack": ("Had a heart attack", Q(attacks__gt=0)),
    "no_attack": ("No heart attack recorded", Q(attacks=0)),
    "dead": ("Died", Q(is_dead=True)),
    "alive": ("No death recorded", Q(is_dead=False)),
    "deleted": ("Deleted records", Q()),
}
# Each with the fewest and the most days ago.
LAST_VISITS = {
    "month": ("In the last month", 0, 31),
    "year": ("In the last year", 0, 365),
    "over_1_year": ("Over a year ago", 366, None),
    "over_5_years": ("Over five years ago", 1827, None),
}
NO_VISIT = "none"
DUE_AFTER = {
    182: "Not followed for 6 months",
    365: "Not followed for a year",
    730: "Not followed for 2 years",
}
MOST_NEAR_MATCHES = 8
_FEW_ENOUGH_TO_NAME = 500


def doctors_of(hospital: Hospital) -> QuerySet[User]:
    return User.objects.filter(memberships__hospital=hospital, memberships__role=Role.DOCTOR).order_by("name")


class PatientSearchForm(forms.Form):
    q = forms.CharField(required=False, max_length=200, help_text="Name, record number or birth date.")
    doctor = forms.TypedChoiceField(required=False, coerce=int, help_text="A doctor's id.")
    last_visit = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Any time"),
            *((key, span[0]) for key, span in LAST_VISITS.items()),
            (NO_VISIT, "None"),
        ],
    )
    outcome = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, label) for key, (label, _) in OUTCOMES.items())]
    )
    finding = forms.CharField(required=False, help_text="The latest grade or answer, such as ldl:very_high.")
    lacks = forms.CharField(required=False, help_text="A variable that was never recorded.")
    saved_cohort = forms.IntegerField(
        required=False, min_value=1, max_value=LARGEST_ID, help_text="A cohort's id."
    )
    due = forms.IntegerField(
        required=False, min_value=0, max_value=36_500, help_text="Not followed up for this many days."
    )
    sort = forms.ChoiceField(
        required=False, choices=[(sign + key,) * 2 for key in ORDERS for sign in ("", "-")]
    )
    after = forms.IntegerField(
        required=False, min_value=0, max_value=LARGEST_ID, help_text="Only higher ids."
    )
    page = forms.IntegerField(required=False, min_value=1, max_value=LAST_PAGE)

    def __init__(self, gate: Gate, hospital: Hospital, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        self.gate, self.hospital, self.catalogue = gate, hospital, current_catalogue(hospital.pk)
        self.doctors = [(doctor.pk, str(doctor)) for doctor in doctors_of(hospital)]
        self.fields["doctor"].choices = [("", "Any"), *self.doctors]  # type: ignore[attr-defined]

    def cohorts(self) -> list[SavedCohort]:
        """A deleted one is offered only while it is the one chosen."""
        own = SavedCohort.objects.visible_to(self.gate).filter(hospital=self.hospital, verified_only=False)
        return list(dict.fromkeys(filter(None, [*own, self.cleaned_data.get("saved_cohort")])))

    def finding_label(self) -> str:
        finding = self.cleaned_data.get("finding")
        return self.catalogue.finding_label(finding) if finding else ""

    def clean_finding(self) -> str:
        finding = self.cleaned_data["finding"]
        key, _, level = finding.partition(":")
        if finding and not (key in self.catalogue and level in self.catalogue[key].levels):
            raise forms.ValidationError("Name a variable and its grade or answer, such as ldl:very_high.")
        return finding

    def clean_lacks(self) -> str:
        key = self.cleaned_data["lacks"]
        if key and key not in GAPS and key not in self.catalogue:
            raise forms.ValidationError(f'"{key}" is not a variable of the catalogue.')
        return key

    def clean_saved_cohort(self) -> SavedCohort | None:
        if not (cohort_id := self.cleaned_data["saved_cohort"]):
            return None
        own = SavedCohort.objects.filter(hospital=self.hospital, verified_only=False)
        if not (saved := own.filter(pk=cohort_id).first()):
            raise forms.ValidationError("This hospital has no such cohort.")
        return saved

    def lacking_label(self) -> str:
        key = self.cleaned_data.get("lacks")
        return "" if not key else GAPS[key][0] if key in GAPS else self.catalogue[key].label

    def is_narrowed(self) -> bool:
        return any(value for name, value in self.cleaned_data.items() if name not in ("sort", "page", "due"))

    def results(self, size: int = PER_PAGE, default_order: str = "-visit") -> UncountedPage[Patient]:
        number = self.cleaned_data["page"] or 1
        patients = self._ordered(self._filtered(), default_order).select_related("doctor")
        window = UncountedPage.window(number, size)
        ids = self._ids_from_snapshot()
        if ids is None:
            found = list(patients[window])
        else:
            shown = list(islice(_among(patients, ids), window.start, window.stop))
            by_id = Patient.objects.select_related("doctor").in_bulk(shown)
            found = [by_id[patient_id] for patient_id in shown]
        audit(self.gate, "patients.searched", self.hospital.pk, shown=len(found[:size]))
        return UncountedPage.of(found, number, size)

    def near_matches(self, found: Sequence[Patient]) -> list[Patient]:
        """Patients with a similar name, where the search itself finds few or none."""
        asked = self.cleaned_data
        if not asked["q"] or len(found) >= MOST_NEAR_MATCHES or (asked["page"] or 1) > 1:
            return []
        others = self._filtered().exclude(pk__in=[patient.pk for patient in found]).select_related("doctor")
        near = near_matches(others, self.hospital.pk, asked["q"], MOST_NEAR_MATCHES)
        ids = self._ids_from_snapshot()
        return [patient for patient in near if ids is None or patient.pk in ids]

    def _filtered(self) -> QuerySet[Patient]:
        asked, today = self.cleaned_data, today_in(self.hospital.time_zone)
        patients = Patient.objects.known_to(self.gate).filter(hospital=self.hospital)
        if asked["outcome"] == "deleted":
            patients = patients.filter(state=Patient.State.DELETED)
        elif asked["q"] and asked["due"] is None:  # A merged record is still found by its number.
            patients = patients.exclude(state=Patient.State.DELETED)
        else:
            patients = patients.filter(state=Patient.State.ACTIVE)
        if asked["outcome"]:
            patients = patients.filter(OUTCOMES[asked["outcome"]][1])
        if asked["doctor"]:
            patients = patients.filter(doctor_id=asked["doctor"])
        if asked["last_visit"] == NO_VISIT:
            patients = patients.filter(recency=NEVER_SEEN)
        elif asked["last_visit"]:
            _, fewest, most = LAST_VISITS[asked["last_visit"]]
            earliest = NEVER_SEEN + 1 if most is None else today - most
            patients = patients.filter(recency__range=(earliest, today - fewest), is_calendar=True)
        if asked["due"] is not None:
            patients = patients.filter(followed_to_day__lt=today - asked["due"])
        return patients.filter(pk__gt=asked["after"]) if asked["after"] else patients

    def _ordered(self, patients: QuerySet[Patient], default_order: str) -> QuerySet[Patient]:
        text, order = self.cleaned_data["q"], self.cleaned_data["sort"]
        if text:
            patients = matching(patients, self.hospital.pk, text)
        if text and not order:
            return patients
        order = order or ("followed" if self.cleaned_data["due"] is not None else default_order)
        is_filtered = any(self.cleaned_data[name] for name in ("doctor", "outcome", "last_visit"))
        if is_filtered and not text and not order.endswith("visit"):
            # The filters' indexes are in order of last visit. In another, a rare one would walk everybody.
            few = list(patients.order_by("recency").values_list("pk", flat=True)[: _FEW_ENOUGH_TO_NAME + 1])
            patients = Patient.objects.filter(pk__in=few) if len(few) <= _FEW_ENOUGH_TO_NAME else patients
        column, sign = ORDERS[order.lstrip("-")], "-" if order.startswith("-") else ""
        return patients.order_by(sign + column, *([] if column in ("pk", "record_number") else [sign + "pk"]))

    def _ids_from_snapshot(self) -> frozenset[int] | None:
        finding, key = self.cleaned_data["finding"], self.cleaned_data["lacks"]
        saved = self.cleaned_data["saved_cohort"]
        if not (finding or key or saved):
            return None
        scope, catalogue = self.gate.scope(self.hospital.pk, Use.RECORDS), self.catalogue
        found = [with_finding(scope, catalogue, finding)] if finding else []
        found += [lacking(scope, catalogue, key)] if key else []
        found += [in_cohort(scope, catalogue, Cohort.from_json(saved.filters))] if saved else []
        return found[0].intersection(*found[1:])


def _among(patients: QuerySet[Patient], ids: frozenset[int]) -> Iterator[int]:
    """The ids in the list's order. Many of them are met sooner by walking the list than by naming them."""
    in_order = patients.values_list("pk", flat=True)
    if len(ids) <= _FEW_ENOUGH_TO_NAME:
        yield from in_order.filter(pk__in=ids)
        return
    start, step = 0, 500
    while stretch := list(in_order[start : start + step]):
        yield from (patient_id for patient_id in stretch if patient_id in ids)
        start, step = start + step, step * 4
