"""Validates and saves changes to variables and to a hospital's usual units.

A change regrades what is shown and analysed, and never alters a stored value.
"""

import math
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from datetime import datetime
from itertools import pairwise
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from core.errors import UserError
from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from hospitals.workplace import own_hospital, use_for_settings
from patients.catalogue.current import BRANCHES, Catalogue, catalogue_for, current_catalogue
from patients.catalogue.grades import GRADE_OF, grade_label
from patients.catalogue.spelling import fold_name, fold_unit
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.records.entries import FIELD_LABELS

# Stored values rest on these.
FIXED = ("key", "kind", "unit")
CUT_SEXES = ("any", "female", "male")
CODE_SYSTEMS = ("loinc", "icd10", "icd9", "snomed", "rxnorm")
MOST_WEIGHT = 100
MOST_OWN_VARIABLES = 200
# Fields of every record, outcomes, and columns of an import.
_RESERVED = {
    fold_name(name)
    for name in (
        *FIELD_LABELS,
        *("death", "any_heart_attack", "visit_date", "date", "hospital", "patient", "admission_number"),
        *("variable", "value", "comparator", "unit", "time", "end_date", "result_id", "status", "ignore"),
    )
}
# The key of a hospital's own variable starts with its id, so it can never meet anybody else's.
_OWN_PREFIX = re.compile(r"local[0-9]+_")

Fault = tuple[str, str]


class VariableChanged(UserError):
    def __init__(self) -> None:
        super().__init__("Somebody else changed this variable while you were editing it. Nothing was saved.")


@transaction.atomic
def save_variable(
    gate: Gate,
    key: str | None,
    fields: Mapping[str, Any],
    *,
    hospital_id: int | None = None,
    seen_at: datetime | None = None,
) -> Variable:
    """Change the given fields, or with no key add a variable. Raises ValidationError by field.

    With `hospital_id` it is that hospital's own. `seen_at` is the `changed_at` that the editor read.
    """
    if hospital_id:
        own_hospital(gate, hospital_id)
    else:
        gate.require_site_admin()
    editable = Variable.objects.filter(hospital=hospital_id)
    old = get_or_not_found(editable.select_for_update(), pk=key) if key else None
    if old and seen_at and old.changed_at != seen_at:
        raise VariableChanged
    if hospital_id and not old and editable.count() >= MOST_OWN_VARIABLES:
        raise UserError(f"A hospital can have up to {MOST_OWN_VARIABLES} variables of its own.")
    catalogue = current_catalogue(hospital_id)
    last = max(variable.position for variable in catalogue.values())
    variable = deepcopy(old) if old else Variable(position=last + 10, hospital_id=hospital_id)
    for name, value in fields.items():
        setattr(variable, name, value)
    if hospital_id and not old:
        variable.key = f"local{hospital_id}_{variable.key.removeprefix(f'local{hospital_id}_')}"
    _check(variable, old, catalogue)
    changed = [name for name in fields if not old or getattr(old, name) != getattr(variable, name)]
    if changed:
        variable.save(force_insert=not old)
        if old:
            before, after = ({name: getattr(each, name) for name in changed} for each in (old, variable))
            details = {"fields": changed, "before": before, "after": after}
            audit(gate, "variable.changed", hospital_id, variable=variable.key, **details)  # type: ignore[arg-type]
        else:
            audit(gate, "variable.added", hospital_id, variable=variable.key, fields=changed)
    return variable


def _check(variable: Variable, old: Variable | None, catalogue: Catalogue) -> None:
    faults = dict(_fixed_faults(variable, old)) if old else {}
    if not faults and variable.parent_id and variable.parent_id not in catalogue:
        faults = {"parent": "Choose the group that it belongs to."}
    if not faults and not old and not variable.hospital_id and _OWN_PREFIX.match(variable.key):
        faults = {"key": 'Keys that start with "local" and a number are kept for hospitals\' own variables.'}
    if not faults:
        variable.full_clean()
        checks = (_naming_faults, _place_faults, _range_faults, _cut_faults, _unit_faults, _choice_faults)
        faults = dict(fault for check in checks for fault in check(variable, old or Variable(), catalogue))
    if faults:
        raise ValidationError(dict(faults))


def _fixed_faults(variable: Variable, old: Variable) -> Iterator[Fault]:
    for name in FIXED:
        if getattr(variable, name) != getattr(old, name):
            yield name, "Stored values depend on this, so it cannot change. Add a new variable instead."


def _naming_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", variable.key):
        yield "key", "Use small letters, digits and underscores, starting with a letter."
    new_names = [
        *(("key", name) for name in {variable.key} - {old.key}),
        *(("name", name) for name in {variable.name} - {old.name}),
        *(("synonyms", name) for name in set(variable.synonyms) - set(old.synonyms)),
    ]
    for field, name in new_names:
        other = catalogue.named(name) if variable.kind != Variable.Kind.GROUP else None
        if other and other.key != variable.key:
            yield field, f'"{name}" already means {other.name}, so an import could not tell them apart.'
        elif fold_name(name) in _RESERVED:
            yield field, f'"{name}" is part of every record already.'
    if unknown := set(variable.codes) - {*CODE_SYSTEMS, *old.codes}:
        yield "codes", f"{', '.join(sorted(unknown))} is not one of {', '.join(CODE_SYSTEMS)}."
    if variable.weight > MOST_WEIGHT:
        yield "weight", f"A weight is from 0 to {MOST_WEIGHT}."


def _place_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    parent = catalogue.get(variable.parent_id or "")
    if variable.hospital_id and variable.kind == Variable.Kind.GROUP:
        yield "kind", "Groups are shared by all hospitals. Put your variable into one of them."
    if variable.key in BRANCHES:
        if parent:
            yield "parent", "The four branches stay at the top."
    elif not parent or (parent.kind != Variable.Kind.GROUP and parent.key != old.parent_id):
        yield "parent", "Choose the group that it belongs to."
    elif variable.key in [above.key for above in [parent, *catalogue.ancestors(parent.key)]]:
        yield "parent", "A group cannot lie inside itself."


def _range_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    names = ("possible_min", "likely_min", "likely_max", "possible_max")
    ends = [(name, getattr(variable, name)) for name in names if getattr(variable, name) is not None]
    if variable.kind != Variable.Kind.NUMBER and (ends or variable.cuts or variable.unit or variable.units):
        yield "kind", "Only a number has units, ranges and cut points."
    yield from ((name, "Give a finite number.") for name, end in ends if not math.isfinite(end))
    for (_, lower), (name, higher) in pairwise(ends):
        if higher < lower:
            yield name, "The likely range lies within the possible one, and each runs from low to high."


def _cut_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    changed = {sex for sex in CUT_SEXES if variable.cuts.get(sex) != old.cuts.get(sex)}
    if changed == {"any"} and all(variable.cuts.get(sex) for sex in CUT_SEXES):
        yield (
            "cuts",
            "Women and men each have their own cut points, which replace those for everybody. "
            "Change theirs, or clear them so that yours apply.",
        )
    lowest = -math.inf if variable.possible_min is None else variable.possible_min
    highest = math.inf if variable.possible_max is None else variable.possible_max
    for sex, cuts in variable.cuts.items():
        if sex not in CUT_SEXES or not set(cuts) <= set(GRADE_OF) - {"normal"}:
            yield "cuts", f"Cut points go under {', '.join(CUT_SEXES)}, by the name of their grade."
            continue
        if not all(math.isfinite(cut) and lowest <= cut <= highest for cut in cuts.values()):
            yield "cuts", "Each cut point has to lie within the possible range."
        for lower, higher in pairwise(sorted(cuts, key=GRADE_OF.__getitem__)):
            if cuts[lower] >= cuts[higher]:
                under, over = (grade_label(name, variable.key) for name in (lower, higher))
                yield "cuts", f"The cut for {under} has to be under that for {over}."


def _unit_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    for unit, (factor, offset) in variable.units.items():
        is_canonical = fold_unit(unit) == fold_unit(variable.unit)
        if not (0 < len(unit) <= 30 and 1e-12 < factor < 1e12 and math.isfinite(offset)):
            yield "units", f'"{unit[:30]}" needs a name of up to 30 characters, and a factor above zero.'
        elif is_canonical and (factor, offset) != (1, 0):
            yield "units", f"{unit} is the variable's own unit, so its factor is 1."
    if gone := set(map(fold_unit, old.units)) - set(map(fold_unit, variable.units)):
        yield "units", f"Values may be stored in {', '.join(sorted(gone))}, so it has to stay."


def _choice_faults(variable: Variable, old: Variable, catalogue: Catalogue) -> Iterator[Fault]:
    codes = [choice["code"] for choice in variable.choices]
    taken = {UNKNOWN, YES, NO} if variable.kind == Variable.Kind.YES_NO else {UNKNOWN}
    new_codes = set(codes) - {choice["code"] for choice in old.choices}
    if variable.kind == Variable.Kind.CHOICE and len(codes) < 2:
        yield "choices", "Give at least two answers."
    if codes and variable.kind not in (Variable.Kind.CHOICE, Variable.Kind.YES_NO):
        yield "choices", "Only a choice, or a yes or no, has answers."
    if len(set(codes)) < len(codes) or any(c in taken or not re.fullmatch(r"\w{1,40}", c) for c in new_codes):
        yield (
            "choices",
            'Each answer needs a code of its own, of letters and digits. "Unknown" is always offered.',
        )
    if gone := {choice["code"] for choice in old.choices} - set(codes):
        yield "choices", f"Records may hold the answer {', '.join(sorted(gone))}, so it has to stay."


@transaction.atomic
def choose_units(gate: Gate, hospital_id: int, units: Mapping[str, str]) -> Hospital:
    """The units that a hospital's forms offer first, and its pages show. Its doctors and admins choose."""
    catalogue = catalogue_for(gate.scope(hospital_id, use_for_settings(gate)))
    for key, unit in units.items():
        if (
            key not in catalogue
            or not catalogue[key].unit
            or fold_unit(unit) not in catalogue[key].conversions
        ):
            raise UserError(f'"{unit[:30]}" is not a unit of {key[:60]}.')
    hospital = Hospital.objects.select_for_update().get(pk=hospital_id)
    # A site admin's catalogue lacks the hospital's own variables, whose units stay.
    stored = {key: variable.unit for key, variable in catalogue.items()}
    chosen = {
        key: unit for key, unit in (hospital.usual_units | dict(units)).items() if unit != stored.get(key)
    }
    if chosen != hospital.usual_units:
        hospital.usual_units = chosen
        hospital.save(update_fields=["usual_units"])
        audit(gate, "units.changed", hospital.pk)
    return hospital
