"""Adds the built-in variables, from the files in `data/`, to an installation's catalogue."""

from typing import Any

from patients.catalogue.built_in import built_in_variables
from patients.catalogue.occasions import BUILT_IN_KEYS
from patients.models import Occasion, Variable


def add_missing_variables(using: str = "default", **signal: Any) -> None:
    """Runs after every migration. What a site admin has edited stays as it is."""
    present = set(Variable.objects.using(using).values_list("key", flat=True))
    Variable.objects.using(using).bulk_create(
        Variable(
            key=key,
            position=10 * position,
            parent_id=fields.get("parent"),
            is_on_form=key in BUILT_IN_KEYS[Occasion.CLINIC_VISIT],
            **{name: value for name, value in fields.items() if name != "parent"},
        )
        for position, (key, fields) in enumerate(built_in_variables().items())
        if key not in present
    )
