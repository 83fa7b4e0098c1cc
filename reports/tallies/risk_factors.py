"""Risk factors at the index visit, and the first heart attacks that followed."""

from typing import NamedTuple

from duckdb import ConstantExpression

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


def _among(keys: list[str]) -> str:
    return f"variable IN ({', '.join(str(ConstantExpression(key)) for key in keys or [''])})"


def _exposures(catalogue: Catalogue) -> Tally:
    """Reading the facts takes most of the time, so every figure of risk factors comes from this one count."""
    factors = risk_factors(catalogue)
    only_above = [key for key, (_, levels) in factors.items() if any(GRADE_OF.get(x, 0) > 0 for x in levels)]
    harmed_by_no = [key for key, (_, levels) in factors.items() if "no" in levels]
    # One join with these picks the facts. After a filter, DuckDB would take them for few and hold them all.
    variables = f"""(SELECT variable, carries_forward, {_among(only_above)} AS only_above,
        {_among(harmed_by_no)} AS is_harmed_by_no FROM variables WHERE {_among(list(factors))})"""
    # Comparing numbers is far quicker than finding each level in `Factor.levels`. What has ended is "no".
    is_exposed = "if(level = 'no', is_harmed_by_no, distance != 0 AND NOT (only_above AND grade < 0))"
    patients = """(SELECT patient, hospital, sex, index_day, index_age // 10 AS band, attacks > 0 AS had_one,
            coalesce(index_day IS NOT NULL AND earlier.patient IS NULL
                AND (attacks > 0 OR followed_for_attacks_to > greatest(index_day, since)), false) AS at_risk
        FROM followed LEFT JOIN (
            SELECT DISTINCT patient FROM (
                SELECT patient, day FROM attacks
                UNION ALL SELECT patient, day FROM facts WHERE variable = 'previous_mi' AND value = 1
            ) JOIN followed USING (patient) WHERE coalesce(day <= index_day, true) OR day < since
        ) earlier USING (patient))"""
    carried = "patient, hospital, sex, band, had_one, at_risk, only_above, is_harmed_by_no"
    known = Snapshot.known_at("indexed", "(SELECT * EXCLUDE (hospital) FROM facts)", carried)
    return Tally(
        "exposures",
        ("variable", "exposed", "sex", "band"),
        f"""WITH indexed AS {patients}, variables AS {variables}
        SELECT *, {is_exposed} AS exposed, exposed AS with_it, true AS patients,
            at_risk AND had_one AS attacked
        FROM ({known}) WHERE level IS NOT NULL""",
        [PATIENTS, *map(Measure, ("with_it", "at_risk", "attacked"))],
    )


def prevalence(catalogue: Catalogue, by_sex: bool) -> Tally:
    return _exposures(catalogue).coarser(
        "factors by sex" if by_sex else "factors",
        ("variable", "sex") if by_sex else ("variable",),
        [PATIENTS, EXPOSED],
        {"exposed": "with_it"},
    )


def first_attacks(catalogue: Catalogue, by_stratum: bool = False) -> Tally:
    """Among patients who had had no heart attack by the index visit, and were followed after it."""
    return _exposures(catalogue).coarser(
        "factors and first attacks" + (" by stratum" if by_stratum else ""),
        ("variable", "exposed", "sex", "band") if by_stratum else ("variable", "exposed"),
        [PATIENTS, Measure("heart_attacks", PATIENTS)],
        {"patients": "at_risk", "heart_attacks": "attacked"},
        fixed={"exposed": [True, False]},
    )
