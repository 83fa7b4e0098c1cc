"""Risk factors at the index visit, and the first heart attacks that followed."""

from typing import NamedTuple

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.models import Variable
from patients.warehouse.snapshot import Snapshot
from reports.tallies.tally import PATIENTS, Measure, Tally

EXPOSED = Measure("exposed", PATIENTS)


class Factor(NamedTuple):
    label: str
    levels: list[str]  # Those that count as exposed. Every other known level does not.


def risk_factors(catalogue: Catalogue) -> dict[str, Factor]:
    """The catalogue's causes, and the measurements that treatment or habit can change."""
    factors = {}
    for variable in catalogue.recordable:
        harmful = [level for level in variable.levels if variable.distance(level)]
        if not harmful or variable.is_known_later:
            continue
        if variable.kind == Variable.Kind.NUMBER and variable.is_modifiable:
            above = [level for level in harmful if GRADE_OF[level] > 0]
            side = "above" if above else "below"
            factors[variable.key] = Factor(f"{variable.label} {side} normal", above or harmful)
        elif any(group.key == "causes" for group in catalogue.ancestors(variable.key)):
            answers = " or ".join(variable.levels[level] for level in harmful)
            label = variable.label if harmful == ["yes"] else f"{variable.label}: {answers}"
            factors[variable.key] = Factor(label, harmful)
    return factors


def _exposures(factors: dict[str, Factor]) -> tuple[str, dict[str, list[str]]]:
    known = Snapshot.known_at("followed", "(FROM facts WHERE variable IN (SELECT unnest($keys)))")
    pairs = [(key, level) for key, factor in factors.items() for level in factor.levels] or [("", "")]
    sql = f"""SELECT patient, variable, coalesce(is_harmful, false) AS exposed FROM ({known})
        LEFT JOIN (SELECT unnest($keys) AS variable, unnest($levels) AS level, true AS is_harmful)
        USING (variable, level) WHERE level IS NOT NULL"""
    return sql, {"keys": [key for key, _ in pairs], "levels": [level for _, level in pairs]}


def prevalence(catalogue: Catalogue, by_sex: bool) -> Tally:
    exposures, parameters = _exposures(risk_factors(catalogue))
    return Tally(
        "factors by sex" if by_sex else "factors",
        ("variable", "sex") if by_sex else ("variable",),
        f"SELECT *, true AS patients FROM ({exposures}) JOIN followed USING (patient)",
        [PATIENTS, EXPOSED],
        parameters,
    )


def first_attacks(catalogue: Catalogue, by_stratum: bool = False) -> Tally:
    """Among patients who had had no heart attack by the index visit, and were followed after it."""
    exposures, parameters = _exposures(risk_factors(catalogue))
    return Tally(
        "factors and first attacks" + (" by stratum" if by_stratum else ""),
        ("variable", "exposed", "sex", "band") if by_stratum else ("variable", "exposed"),
        f"""SELECT *, index_age // 10 AS band, true AS patients, attacks > 0 AS heart_attacks
            FROM ({exposures}) JOIN followed USING (patient)
            WHERE index_day IS NOT NULL
            AND (attacks > 0 OR followed_for_attacks_to > greatest(index_day, since))
            AND patient NOT IN (
                SELECT patient FROM (
                    SELECT patient, day FROM attacks
                    UNION ALL SELECT patient, day FROM facts WHERE variable = 'previous_mi' AND value = 1
                ) JOIN followed USING (patient) WHERE coalesce(day <= index_day, true) OR day < since)""",
        [PATIENTS, Measure("heart_attacks", PATIENTS)],
        parameters,
        fixed={"exposed": [True, False]},
    )
