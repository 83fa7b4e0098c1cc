"""A model's card as its reader gets it: in words and, outside its hospital, without small counts.

Pages, the API and commands all read a card through `card_for`.
"""

from typing import Any

from core.small_counts import rounded_or_hidden, rows_to_hide
from hospitals.gate import Gate
from mining.models import RiskModel
from mining.prediction.starters import STARTERS
from mining.prediction.wording import name_of, value_of
from patients.catalogue.current import Catalogue, current_catalogue

GROUP_TABLES = ("by_sex", "by_age")
GROUP_NAMES = {"0-49": "Under 50", "70-": "70 or over"}
RIVAL_NAMES = {
    "model": "This model",
    "before": "Before it was recalibrated",
    "logistic": "Logistic regression",
    "gaussian": "Naive Bayes, Gaussian",
    "kernel": "Naive Bayes, kernel density",
    "banded": "Naive Bayes, banded",
    "aode": "AODE",
}
# With a third decimal, these rates would give their exact counts away.
RATES = ("observed", "observed_over_expected", "sensitivity", "precision")


def card_for(gate: Gate, model: RiskModel) -> dict[str, Any]:
    card = _worded(
        model.card, current_catalogue(model.hospital_id), model.hospital.usual_units if model.hospital else {}
    )
    if starter := STARTERS.get(model.starter):  # Its patients are those of a public table.
        return card | {"credit": starter.credit, "caution": starter.caution}
    if starter := STARTERS.get(model.lineage[-1].starter):
        card["origin_credit"] = starter.credit
    if gate.is_site_admin or not model.is_shared:
        return card
    groups = {table: without_small_groups(card[table]) for table in GROUP_TABLES}
    return _rounded(card | groups | {"by_hospital": [], "is_rounded": True})


def _worded(card: dict[str, Any], catalogue: Catalogue, units: dict[str, str]) -> dict[str, Any]:
    worded = {table: named_groups(card[table]) for table in GROUP_TABLES}
    worded["rivals"] = [row | {"name": RIVAL_NAMES[row["name"]]} for row in card["rivals"]]
    worded["predictors"] = [row | {"name": name_of(row["key"], catalogue)} for row in card["predictors"]]
    worded["suspect_values"] = [
        row
        | {
            "name": name_of(row["key"], catalogue),
            "text": value_of(row["key"], row["value"], catalogue, units),
        }
        for row in card.get("suspect_values", [])
    ]
    return card | worded


def named_groups(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row | {"name": GROUP_NAMES.get(row["name"], row["name"].capitalize())} for row in rows]


def without_small_groups(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    hidden = rows_to_hide([(row["events"], row["patients"] - row["events"]) for row in rows])
    return [{"name": row["name"], "is_hidden": True} if n in hidden else row for n, row in enumerate(rows)]


def _rounded(figure: Any, name: str = "", decimals: int = 3) -> Any:
    if isinstance(figure, dict):
        return {key: _rounded(value, key, 2 if name in RATES else decimals) for key, value in figure.items()}
    if isinstance(figure, list):
        return [_rounded(value, name, decimals) for value in figure]
    if name in ("patients", "events"):
        return rounded_or_hidden(figure)
    return round(figure, decimals) if isinstance(figure, float) else figure
