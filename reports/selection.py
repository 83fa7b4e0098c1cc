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
from patients.warehouse.cohorts import EVERYBODY
from patients.warehouse.files import Progress
from reports.figures import Figures, LiveFigures, ReleasedFigures, live_figures
from reports.focus import Focus
from reports.models import Release
from reports.releases import latest_release
from reports.tallies.follow_up import TEN_YEARS
from reports.tallies.measurements import numeric_variables
from reports.tallies.pivot import dimensions
from reports.topics.pivot import MEASURES


class FocusForm(forms.Form):
    period = forms.RegexField(
        r"^(1[89]|2[01])[0-9]{2}(-Q[1-4])?\Z",
        required=False,
        error_messages={"invalid": "Give a year such as 2021, or a quarter such as 2021-Q3."},
    )
    band = forms.TypedChoiceField(
        required=False, coerce=int, empty_value=None, choices=[(age, age) for age in TEN_YEARS]
    )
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


def _require_valid(form: forms.Form) -> None:
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise UserError(f"{form[name].label}: {errors[0]}")


def _focus(query: QueryDict, catalogue: Catalogue) -> Focus:
    form = FocusForm(query, catalogue)
    _require_valid(form)
    return Focus(**{name: value for name, value in form.cleaned_data.items() if value not in (None, "")})


def filters_of(scope: Scope, query: QueryDict) -> dict[str, Any]:
    """The hospital and the cohort, as every link repeats them."""
    chosen = {name: [value for value in query.getlist(name) if value] for name in CohortForm.base_fields}
    return {"hospital": scope.hospital_id or ALL_HOSPITALS} | {k: v for k, v in chosen.items() if v}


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
    with live_figures(scope, form.cohort, progress) as figures:
        if scope.hospital and form.cohort == EVERYBODY and (release := latest_release()):
            # Colleagues share this hospital's files, so no other hospital is named in the comparison.
            figures.comparison = ReleasedFigures(release, [scope.hospital])
        yield figures, focus


def select_release(gate: Gate, release: Release, query: QueryDict) -> tuple[Figures, Focus]:
    own = gate.workplaces(Use.CHARTS)
    figures = ReleasedFigures(release, Hospital.objects.all() if gate.is_site_admin else own)
    figures.units = own[0].usual_units if own else {}
    return figures, replace(_focus(query, figures.catalogue), release_id=release.pk)


def normalised(scope: Scope, query: QueryDict) -> str:
    """A query string that is valid, and holds nothing else."""
    _require_valid(CohortForm(scope, query))
    _focus(query, catalogue_for(scope))
    focused = {name: query[name] for name in FocusForm.base_fields if query.get(name)}
    return urlencode(filters_of(scope, query) | focused, doseq=True)
