"""Finds a request's gate, and the hospital that the request is about."""

from typing import Any

from django.http import HttpRequest

from core.errors import NotFound, UserError
from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital

SESSION_KEY = "hospital"
ALL_HOSPITALS = "all"


def gate_of(request: HttpRequest) -> Gate:
    user: Any = request.user
    if not hasattr(user, "_gate"):
        user._gate = Gate(user if user.is_authenticated else None)
    return user._gate


def hospital_of(request: HttpRequest, use: Use) -> Hospital:
    hospital_id = _chosen_id(request, use)
    if hospital_id is None:
        # A site admin has picked all hospitals, and this page is about one: their own, if they have one.
        if "hospital" in request.GET or not (own := gate_of(request).workplaces(use)):
            raise NotFound
        return own[0]
    return gate_of(request).hospital(hospital_id, use)


def scope_of(request: HttpRequest, use: Use) -> Scope:
    return gate_of(request).scope(_chosen_id(request, use), use)


def use_for_settings(gate: Gate) -> Use:
    """A hospital's doctors and admins choose its units, forms and own variables."""
    return Use.RECORDS if gate.allows(Use.RECORDS) else Use.MANAGING


def own_hospital(gate: Gate, hospital_id: int) -> Hospital:
    """Refuses a site admin who does not work there."""
    workplaces = [*gate.workplaces(Use.RECORDS), *gate.workplaces(Use.MANAGING)]
    if found := next((hospital for hospital in workplaces if hospital.pk == hospital_id), None):
        return found
    return gate.hospital(hospital_id, Use.RECORDS)


def own_hospital_of(request: HttpRequest) -> Hospital:
    gate = gate_of(request)
    return own_hospital(gate, hospital_of(request, use_for_settings(gate)).pk)


def _chosen_id(request: HttpRequest, use: Use) -> int | None:
    """`?hospital=`, else the one picked in the menu, else the user's first. None is all hospitals.

    Forms name their hospital in their action, so that a switch in another tab cannot redirect a save.
    """
    named = request.GET.get("hospital", "")
    if named == ALL_HOSPITALS:
        return None
    if named:
        if not (named.isdecimal() and len(named) < 18):
            raise NotFound
        return int(named)
    gate = gate_of(request)
    workplaces = [hospital.pk for hospital in gate.workplaces(use)]
    picked = request.session.get(SESSION_KEY)
    if picked in workplaces:
        return picked
    if not workplaces or (picked == ALL_HOSPITALS and gate.sees_all(use)):
        return None
    if len(workplaces) > 1 and request.path.startswith("/api/"):
        raise UserError("You work at several hospitals. Name one with ?hospital=ID.")
    return workplaces[0]
