"""Saves a hospital's choice of what each of its forms asks for."""

from collections.abc import Sequence

from django.db import transaction

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from hospitals.models import Hospital
from hospitals.workplace import own_hospital
from patients.catalogue.current import current_catalogue
from patients.catalogue.occasions import ALWAYS_ASKED, default_keys, keys_for
from patients.models import FormLayout, Occasion


@transaction.atomic
def change_form(
    gate: Gate,
    hospital_id: int,
    occasion: Occasion,
    add: Sequence[str] = (),
    hide: Sequence[str] = (),
    *,
    reset: bool = False,
) -> None:
    """What is not named stays as it is, so two people can edit at once. `reset` starts from the default."""
    own_hospital(gate, hospital_id)
    catalogue = current_catalogue(hospital_id)
    recordable = {variable.key for variable in catalogue.recordable}
    for key in (*add, *hide):
        if key not in recordable:
            raise UserError(f'"{key[:60]}" is not a variable of the catalogue.')
        if key in hide and key in ALWAYS_ASKED.get(occasion, ()):
            raise UserError(f'An admission needs "{catalogue[key].name}", so it stays on this form.')
    Hospital.objects.select_for_update().get(pk=hospital_id)
    default, before = default_keys(occasion, catalogue), keys_for(hospital_id, occasion, catalogue)
    after = [key for key in dict.fromkeys([*(default if reset else before), *add]) if key not in hide]
    layout = FormLayout.objects.get_or_create(hospital_id=hospital_id, occasion=occasion)[0]
    # An earlier choice stands even where the default has come to agree with it.
    added, hidden = ([], []) if reset else (layout.added, layout.hidden)
    layout.added = [key for key in after if key not in default or key in added]
    layout.hidden = [key for key in dict.fromkeys([*hidden, *default]) if key not in after]
    layout.save()
    if set(before) != set(after):
        gained, lost = sorted(set(after) - set(before)), sorted(set(before) - set(after))
        audit(gate, "form.changed", hospital_id, form=occasion.value, added=gained, hidden=lost)
