"""The models that a new installation comes with, fitted on two public tables and kept here as JSON.

An upgrade adds a missing starter, and leaves an installed one alone, because stored predictions refer to it.
To refit one, import its table into an empty data folder, where the new model is number 3:

    cardiomine import MI.csv --profile mi-complications --hospital Krasnoyarsk --create-hospital
    cardiomine analyse prediction --event death --index first_attack --horizon 0
    cardiomine models export-starter mi-complications 3 > mining/prediction/starters/mi-complications.json

For `uci-heart`, import each `processed.SITE.data` into a hospital of its own (cleveland, hungarian,
switzerland and va), and train with `--event angiographic_disease --horizon 0`.
"""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from django.apps import apps as installed_apps
from django.apps.registry import Apps
from django.utils import timezone

from core.errors import UserError
from mining.models import RiskModel
from patients.warehouse.outcomes import AT_FIRST_ATTACK, DEATH, Outcome

FITTED_FIELDS = ("data_version", "program_version", "population", "card", "auroc")


@dataclass(frozen=True)
class Starter:
    title: str
    outcome: Outcome
    credit: str
    caution: str
    needs: list[str]  # Without these the patient is too unlike those in the table.
    cohort: dict[str, Any] = field(default_factory=dict)


STARTERS = {
    "uci-heart": Starter(
        "Narrowed coronary arteries, if referred for angiography",
        Outcome("angiographic_disease", horizon_years=0),
        "UCI Heart Disease (Janosi, Steinbrunn, Pfisterer and Detrano), CC BY 4.0: Cleveland, Hungary, "
        "Switzerland and the VA.",
        "It predicts narrowed arteries, not a heart attack. Its patients had all been referred for "
        "angiography, so for anybody else its risks are too high.",
        needs=["chest_pain_type", "max_heart_rate"],
        cohort={"had_attack": False},
    ),
    "mi-complications": Starter(
        "Death in hospital after a heart attack",
        Outcome(DEATH, AT_FIRST_ATTACK, 0),
        "UCI Myocardial Infarction Complications (Golovenkin, Gorban, Mirkes and others), CC BY 4.0: "
        "Krasnoyarsk.",
        "Its patients had all had a heart attack, at one centre. Where care is better its risks are too "
        "high. Its figures hold for patients with most of its findings recorded.",
        needs=["sbp"],
    ),
}


def export_starter(model: RiskModel, key: str) -> dict[str, Any]:
    """The contents of a starter's file, from a shared model trained on its public table."""
    if key not in STARTERS:
        raise UserError(f"The starter models are: {', '.join(STARTERS)}.")
    if not model.is_shared or model.outcome != STARTERS[key].outcome:
        raise UserError(f"{key} needs a model trained across hospitals on {STARTERS[key].outcome.to_json()}.")
    # Hospitals are known by their ids, which mean nothing in another installation.
    scorecard = replace(model.scorecard, hospitals=[], at_hospitals=None)
    fitted = {name: getattr(model, name) for name in FITTED_FIELDS}
    return fitted | {"created_at": model.created_at.isoformat(), "scorecard_data": scorecard.to_json()}


def add_starters(using: str = "default", apps: Apps = installed_apps, **signal: Any) -> None:
    """Runs after every migration. A starter that a site admin has withdrawn stays so."""
    try:
        models = apps.get_model("mining", "RiskModel").objects.using(using)
    except LookupError:  # The migrations stopped before its table.
        return
    present = set(models.values_list("starter", flat=True))
    for key, starter in STARTERS.items():
        if key not in present:
            fitted = json.loads(Path(__file__).with_name(f"{key}.json").read_text(encoding="utf-8"))
            fitted["population"]["needs"] = starter.needs
            models.create(
                starter=key,
                title=starter.title,
                outcome_data=starter.outcome.to_json(),
                cohort_data=starter.cohort,
                verified_only=True,
                is_synthetic=False,
                activated_at=timezone.now(),
                **fitted,
            )
