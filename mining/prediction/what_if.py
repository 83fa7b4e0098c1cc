"""Works out a patient's risk with other values of the findings that can change, such as smoking.

It shows association, not the effect of a treatment.
"""

from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pandas as pd

from core.errors import UserError
from mining.algorithms.bayes.columns import column_of
from mining.algorithms.bayes.scorecard import Scorecard
from mining.prediction.explanation import SMALLEST_SWING
from mining.prediction.wording import amount_of, value_of
from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import unit_label
from patients.models import Variable
from patients.records.display import usual_unit
from patients.records.values import read_entry

SMOKING, CIGARETTES = "smoking", "cigarettes_per_day"
# A smoker can stop, but cannot become someone who never smoked; that level is only a last resort.
AFTER_SMOKING = ("former", "not_current", "never")


@dataclass(frozen=True)
class Scenario:
    change: str
    risk: float


@dataclass(frozen=True)
class WhatIfField:
    """A field of the what-if form."""

    key: str
    name: str
    value: str
    unit: str
    choices: dict[str, str]


class WhatIf:
    def __init__(
        self, scorecard: Scorecard, row: pd.DataFrame, catalogue: Catalogue, units: dict[str, str]
    ) -> None:
        self._scorecard, self._row, self._catalogue, self._units = scorecard, row, catalogue, units
        self._terms = {
            term.name: term
            for term in scorecard.weighed_terms
            if term.name in catalogue and catalogue[term.name].is_modifiable
        }
        self._now = {key: column_of(row, key).item() for key in self._terms}

    def scenarios(self) -> list[Scenario]:
        """Each abnormal finding at the edge of normal, where that goes with a lower risk; then all."""
        known = {key: value for key, value in self._now.items() if not pd.isna(value)}
        nearest = {key: self._nearest_normal(self._catalogue[key], value) for key, value in known.items()}
        singles = [{key: target} for key, target in nearest.items() if target is not None]
        now, *risks = self._risks_with([{}, *singles])
        lower = [pair for pair in zip(risks, singles, strict=True) if pair[0] <= now - SMALLEST_SWING]
        found = [Scenario(self._words(change), risk) for risk, change in sorted(lower, key=itemgetter(0))]
        if len(found) > 1:
            together = {key: target for _, change in lower for key, target in change.items()}
            found.append(Scenario("All of these", *self._risks_with([together])))
        return found

    def fields(self) -> list[WhatIfField]:
        fields = []
        for key, value in self._now.items():
            variable, is_blank = self._catalogue[key], pd.isna(value)
            if variable.kind == Variable.Kind.NUMBER:
                amount = "" if is_blank else amount_of(variable, value, self._units)
                unit = unit_label(usual_unit(variable, self._units))
                fields.append(WhatIfField(key, variable.label, amount, unit, {}))
            else:
                seen = {
                    code: text for code, text in variable.levels.items() if code in self._terms[key].points
                }
                fields.append(WhatIfField(key, variable.label, "" if is_blank else value, "", seen))
        return fields

    def try_values(self, typed: dict[str, str]) -> Scenario:
        """Values as a user types them. A blank or unchanged one stays as it is in the record."""
        shown, changes = {field.key: field.value for field in self.fields()}, {}
        for key, text in typed.items():
            if key not in shown:
                raise UserError(
                    f'"{key[:60]}" cannot be changed. This model allows: {", ".join(shown) or "nothing"}.'
                )
            if text.strip() not in ("", shown[key]):
                variable = self._catalogue[key]
                entry = read_entry(self._catalogue, key, text, unit=usual_unit(variable, self._units))
                changes[key] = entry.value if variable.kind == Variable.Kind.NUMBER else entry.text
        return Scenario(self._words(changes) or "No change", *self._risks_with([changes]))

    def _risks_with(self, changes: list[dict[str, Any]]) -> list[float]:
        recorded = self._row.iloc[0].dropna().to_dict()
        rows = [
            recorded | ({CIGARETTES: 0.0} if change.get(SMOKING) in AFTER_SMOKING else {}) | change
            for change in changes
        ]
        return self._scorecard.risk(pd.DataFrame(rows)).tolist()

    def _words(self, changes: dict[str, Any]) -> str:
        return "; ".join(
            f"{self._catalogue[key].label}: {value_of(key, value, self._catalogue, self._units)}"
            for key, value in changes.items()
        )

    def _nearest_normal(self, variable: Variable, value: Any) -> Any:
        if variable.kind == Variable.Kind.NUMBER:
            cuts = variable.cuts_for(self._row["sex"].item())
            if value > cuts.get("high", value) and variable.concern in ("high", "both"):
                return cuts["high"]
            if value < cuts.get("low", value) and variable.concern in ("low", "both"):
                return cuts["low"]
            return None
        if variable.key == SMOKING:
            targets = list(AFTER_SMOKING) if value == "current" else []
        else:
            targets = [
                level for level in variable.levels if variable.distance(level) < variable.distance(value)
            ]
        return next((level for level in targets if level in self._terms[variable.key].points), None)
