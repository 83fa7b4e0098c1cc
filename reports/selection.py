"""Reads a query string into the figures and the focus that it names, for pages, the API and jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict

from core.errors import UserError
from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital
from hospitals.workplace import ALL_HOSPITALS
from patients.catalogue.current import Catalogue, catalogue_for
from patients.forms.cohort import CohortForm
from patients.records.entries import SEXES
from patients.warehouse.cohorts import EVERYBODY
from patients.warehouse.files import Progress
from reports.figures import LiveFigures, ReleasedFigures, live_figures
from reports.focus import Focus
from reports.models import Release
from reports.narrowing import MOST_GRADES, UNGRADED, AgeBand, Narrowing, Period
from reports.releases import latest_release
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS
from reports.tallies.measurements import numeric_variables
from reports.tallies.pivot import MOMENTS, dimensions
from reports.topics.pivot import MEASURES

_BANDS = [*map(AgeBand, TEN_YEARS), *(AgeBand(age, 5) for age in FIVE_YEARS[:-1])]


class FocusForm(forms.Form):
    period = forms.RegexField(
        r"^(1[89]|2[01])[0-9]{2}(-Q[1-4]|-0[1-9]|-1[0-2])?\Z",
        required=False,
        error_messages={"invalid": "Give a year, quarter or month, such as 2021, 2021-Q3 or 2021-08."},
    )
    band = forms.ChoiceField(required=False, choices=[(band.name, str(band)) for band in _BANDS])
    gender = forms.ChoiceField(required=False, choices=list(SEXES.items()))
    grade = forms.MultipleChoiceField(required=False)
    moment = forms.ChoiceField(required=False, choices=list(MOMENTS.items()))
    group = forms.ChoiceField(required=False)
    variable = forms.ChoiceField(label="Measurement", required=False)
    unit = forms.CharField(required=False, max_length=30)
    rows = forms.ChoiceField(required=False)
    columns = forms.ChoiceField(required=False)
    measure = forms.ChoiceField(
        label="Show", required=False, choices=[(key, label) for key, (label, _) in MEASURES.items()]
    )

    def __init__(self, query: QueryDict, catalogue: Catalogue) -> None:
        super().__init__(query)
        fields: dict[str, Any] = self.fields
        variables = numeric_variables(catalogue)
        fields["variable"].choices = [(variable.key, variable.label) for variable in variables]
        fields["group"].choices = [(variable.parent_id, variable.parent_id) for variable in variables]
        sides = [(key, dimension.label) for key, dimension in dimensions(catalogue, {}).items()]
        fields["rows"].choices = fields["columns"].choices = sides
        grades = [
            f"{variable.key}:{level}" for variable in variables for level in [*variable.levels, UNGRADED]
        ]
        fields["grade"].choices = [(grade, grade) for grade in grades]

    def clean_grade(self) -> tuple[tuple[str, str], ...]:
        grades = dict(grade.split(":") for grade in self.cleaned_data["grade"])
        if len(grades) < len(set(self.cleaned_data["grade"])) or len(grades) > MOST_GRADES:
            raise forms.ValidationError(
                f"Choose one grade of a measurement, for at most {MOST_GRADES} of them."
            )
        return tuple(grades.items())

    @property
    def focus(self) -> Focus:
        chosen = dict(self.cleaned_data)
        period, band = chosen.pop("period"), chosen.pop("band")
        narrowing = Narrowing(
            Period.named(period) if period else None,
            AgeBand.named(band) if band else None,
            chosen.pop("gender"),
            chosen.pop("grade"),
        )
        return Focus(narrowing=narrowing, **{name: value for name, value in chosen.items() if value})


def _require_valid(form: forms.Form) -> None:
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise UserError(f"{form[name].label}: {errors[0]}")


def _focus(query: QueryDict, catalogue: Catalogue) -> Focus:
    form = FocusForm(query, catalogue)
    _require_valid(form)
    return form.focus


def filters_of(scope: Scope, query: QueryDict) -> dict[str, Any]:
    """The hospital and the cohort, as every link repeats them."""
    chosen = {name: [value for value in query.getlist(name) if value] for name in CohortForm.base_fields}
    return {"hospital": scope.hospital_id or ALL_HOSPITALS} | {k: v for k, v in chosen.items() if v}


def focus_of(query: QueryDict) -> list[tuple[str, str]]:
    return [(name, value) for name in FocusForm.base_fields for value in query.getlist(name) if value]


@contextmanager
def select_live(
    scope: Scope, query: QueryDict, progress: Progress = lambda share: None
) -> Iterator[tuple[LiveFigures, Focus]]:
    form = CohortForm(scope, query)
    _require_valid(form)
    focus = replace(
        _focus(query, catalogue_for(scope)),
        filters=filters_of(scope, query),
        may_list_patients=scope.may_name_patients,
    )
    with live_figures(scope, form.cohort, progress, focus.narrowing) as figures:
        is_whole = form.cohort == EVERYBODY and not focus.narrowing
        if scope.hospital and is_whole and (release := latest_release()):
            # Colleagues share this hospital's files, so no other hospital is named in the comparison.
            figures.comparison = ReleasedFigures(release, [scope.hospital])
        yield figures, focus


def select_release(gate: Gate, release: Release, query: QueryDict) -> tuple[ReleasedFigures, Focus]:
    own = gate.workplaces(Use.CHARTS)
    figures = ReleasedFigures(release, Hospital.objects.all() if gate.is_site_admin else own)
    figures.units = own[0].usual_units if own else {}
    focus = replace(_focus(query, figures.catalogue), release_id=release.pk)
    if not figures.can_narrow_to(focus.narrowing):
        raise UserError(f"This release holds no figures for {focus.narrowing.describe(figures.catalogue)}.")
    return figures.narrowed(focus.narrowing), focus


def normalised(scope: Scope, query: QueryDict) -> str:
    """A query string that is valid, and holds nothing else."""
    _require_valid(CohortForm(scope, query))
    _focus(query, catalogue_for(scope))
    return urlencode([*filters_of(scope, query).items(), *focus_of(query)], doseq=True)
