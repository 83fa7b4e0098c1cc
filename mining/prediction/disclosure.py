"""A shared model's card as other hospitals see it: counts rounded, and small groups hidden."""

from typing import Any

from core.small_counts import FEW, rounded
from hospitals.gate import Gate
from mining.models import RiskModel

COUNTS = ("patients", "events")


def card_for(gate: Gate, model: RiskModel) -> dict[str, Any]:
    if not model.is_shared or gate.is_site_admin or model.starter:
        return model.card
    card = model.card | {"by_hospital": [], "is_rounded": True}
    return _blurred(card | {table: _without_small(card[table]) for table in ("by_sex", "by_age")})


def _without_small(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def smallest_count(row: dict[str, Any]) -> int:
        return min(count for count in (row["events"], row["patients"] - row["events"]) if count)

    hidden = sum(smallest_count(row) <= FEW for row in rows)
    # One hidden row could be worked out from the total, so it takes the next smallest with it.
    gone = sorted(rows, key=smallest_count)[: 2 if hidden == 1 else hidden]
    return [{"name": row["name"], "is_hidden": True} if row in gone else row for row in rows]


def _blurred(figure: Any, name: str = "", decimals: int = 3) -> Any:
    if isinstance(figure, dict):
        # With more digits, a rate would give its exact counts away.
        decimals = (
            2 if name in ("observed", "observed_over_expected", "sensitivity", "precision") else decimals
        )
        return {key: _blurred(value, key, decimals) for key, value in figure.items()}
    if isinstance(figure, list):
        return [_blurred(value, name, decimals) for value in figure]
    if name in COUNTS:
        return None if 0 < figure <= FEW else rounded(figure)
    return round(figure, decimals) if isinstance(figure, float) else figure
