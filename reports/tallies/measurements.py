"""Tallies of measurements. A patient counts by their first result, unless a tally says otherwise."""

import math
from collections.abc import Sequence
from decimal import Decimal

from patients.catalogue.current import Catalogue
from patients.catalogue.grades import GRADE_OF
from patients.catalogue.spelling import fold_unit
from patients.models import Variable
from reports.tallies.followed import first_results
from reports.tallies.tally import (
    PATIENTS,
    Kind,
    Measure,
    Tally,
)

ABNORMAL = Measure("abnormal", PATIENTS)
_GRADED = Measure("graded", PATIENTS, Kind.KNOWN)


def bin_edges(variable: Variable, unit: str) -> list[float]:
    """Round numbers in a unit, around the variable's cut points. They never depend on the values."""
    cuts = [(GRADE_OF[name], cut) for cuts in variable.cuts.values() for name, cut in cuts.items()]
    least, most = variable.possible_min or 0, variable.possible_max or 1000
    low, high = (min(c for _, c in cuts), max(c for _, c in cuts)) if cuts else (least, most)
    least, most, low, high = (variable.in_unit(end, unit) for end in (least, most, low, high))
    has_low, has_high = any(grade < 0 for grade, _ in cuts), any(grade > 0 for grade, _ in cuts)
    if cuts and not has_low and 0 < 5 * low <= high:  # Markers that rise a hundredfold.
        return [edge for edge in _round_numbers(low / 8, high * 5) if edge >= low / 8]
    width = (high - low) or abs(high) / 2 or 1
    low = max(least, low - 1.2 * width) if cuts and not has_low else low
    if cuts and not (has_low and has_high):
        high += (0.4 if has_high else 1.5) * width
    high = min(most, high) if cuts else high
    span = max(high - low, width / 2)
    step = next(step for step in _round_numbers(span / 22, span) if step >= span / 22)
    return [round(n * step, 9) for n in range(math.floor(low / step) + 1, math.ceil((low + span) / step) + 1)]


def _round_numbers(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    return [number for power in powers for d in (1, 2, 5) if (number := float(f"{d}e{power}")) <= most]


def _measured(variable: Variable) -> str:
    return f"""SELECT patient, p.hospital, attacks > 0 AS had_attack, estimate, true AS patients
        FROM followed p JOIN ({first_results(variable.key)}) USING (patient)
        WHERE coalesce(day <= until, true)"""


def distribution_totals(variable: Variable) -> Tally:
    """A release needs these, as its hidden bins cannot be added up."""
    return Tally(f"measured {variable.key}", ("had_attack",), _measured(variable), [PATIENTS])


def distribution(variable: Variable, unit: str) -> Tally:
    """A bin's key is the number of edges at or below its values."""
    factor, offset = variable.conversions[fold_unit(unit)]
    # In decimal arithmetic, as results are converted, so that one typed on an edge lies on it.
    edges = [float(Decimal(str(edge)) * factor + offset) for edge in bin_edges(variable, unit)]
    position = " + ".join(f"(estimate >= '{edge!r}'::DOUBLE)::INTEGER" for edge in edges)
    return Tally(
        f"distribution {variable.key} {edges}",
        ("had_attack", "bin"),
        f"SELECT *, {position} AS bin FROM ({_measured(variable)})",
        [PATIENTS],
    )


def by_year(variable: Variable) -> Tally:
    """By each patient's first result of the year."""
    return Tally(
        f"results by year {variable.key}",
        ("year",),
        """SELECT patient, hospital, year(date) AS year, true AS patients,
                  arg_min(estimate, earlier_facts) AS estimate,
                  arg_min(grade IS NOT NULL, earlier_facts) AS graded,
                  arg_min(distance > 0, earlier_facts) AS abnormal
           FROM counted_facts WHERE variable = $variable GROUP BY ALL""",
        [PATIENTS, _GRADED, Measure("abnormal", _GRADED)],
        {"variable": variable.key},
        quartiles_of="estimate",
    )


def numeric_variables(catalogue: Catalogue) -> list[Variable]:
    return [variable for variable in catalogue.recordable if variable.kind == Variable.Kind.NUMBER]


def ever_abnormal(variables: Sequence[Variable], by_group: bool) -> Tally:
    """Patients with a graded result, and those with any result out of range in the harmful direction."""
    keys = [variable.key for variable in variables]
    return Tally(
        f"abnormal {'by group' if by_group else variables[0].parent_id}",
        ("item",),
        f"""SELECT patient, hospital, {"parent" if by_group else "variable"} AS item, true AS patients,
                   bool_or(distance > 0) AS abnormal
            FROM counted_facts JOIN variables USING (variable)
            WHERE variable IN (SELECT unnest($keys)) AND grade IS NOT NULL GROUP BY ALL""",
        [PATIENTS, ABNORMAL],
        {"keys": keys},
    )
