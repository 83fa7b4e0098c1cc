"""Putting a model in use, and taking it out again."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from core.shortcuts import get_or_not_found
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from mining.models import RiskModel


def managed_by(gate: Gate) -> QuerySet[RiskModel]:
    """Site admins manage the shared models, and doctors their hospital's own."""
    return gate.results(RiskModel.objects.all(), Use.ANALYSES)


@transaction.atomic
def activate_model(gate: Gate, model_id: int) -> RiskModel:
    """From now on it answers for its outcome, in place of the model activated before it."""
    return _set_activation(gate, model_id, timezone.now(), "model.activated")


@transaction.atomic
def withdraw_model(gate: Gate, model_id: int) -> RiskModel:
    """Go back: the model activated before it, if there is one, answers again."""
    return _set_activation(gate, model_id, None, "model.withdrawn")


def _set_activation(gate: Gate, model_id: int, moment: datetime | None, action: str) -> RiskModel:
    model = get_or_not_found(managed_by(gate), pk=model_id)
    model.activated_at = moment
    model.save(update_fields=["activated_at"])
    audit(gate, action, None if model.is_shared else model.hospital_id, model=model.pk)
    return model
