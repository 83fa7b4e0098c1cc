"""Measurements that follow from others. They are worked out on reading, and never stored."""

from collections.abc import Callable

from patients.catalogue.grades import ADULT_AGE
from patients.records.entries import Entry

DERIVED = "derived"  # Their `source_id`.
VARIABLES = ("weight", "height", "bmi", "creatinine", "egfr")  # All that `derive` looks at.


def body_mass_index(weight_kg: float, height_cm: float) -> float:
    return weight_kg / (height_cm / 100) ** 2


def egfr(creatinine_mg_dl: float, sex: str, age: int | None) -> float | None:
    """CKD-EPI 2021, for adults (Inker et al., N Engl J Med 2021;385:1737)."""
    if age is None or age < ADULT_AGE or sex not in ("female", "male"):
        return None
    kappa, alpha, scale = (0.7, -0.241, 1.012) if sex == "female" else (0.9, -0.302, 1.0)
    ratio = creatinine_mg_dl / kappa
    return 142 * min(ratio, 1) ** alpha * max(ratio, 1) ** -1.2 * 0.9938**age * scale


def derive(
    by_variable: dict[str, list[Entry]], sex: str, age_on: Callable[[int | None], int | None]
) -> list[Entry]:
    if "weight" not in by_variable and "creatinine" not in by_variable:
        return []

    def sources(key: str, target: str) -> list[tuple[Entry, float]]:
        given = {entry.day for entry in by_variable.get(target, [])}
        exact = (entry for entry in by_variable.get(key, []) if not entry.comparator)
        return [(entry, entry.value) for entry in exact if entry.value and entry.day not in given]

    def result(key: str, unit: str, source: Entry, value: float) -> Entry:
        return source._replace(variable=key, text=f"{value:.1f}", value=value, unit=unit, source_id=DERIVED)

    derived = []
    for weight, kilograms in sources("weight", "bmi"):
        # An adult's height carries forward to later weighings.
        heights = [
            height.value
            for height in by_variable.get("height", [])
            if height.value
            and (
                height.day == weight.day
                or (_is_before(height, weight) and (age_on(height.day) or 0) >= ADULT_AGE)
            )
        ]
        if heights:
            derived.append(result("bmi", "kg/m2", weight, body_mass_index(kilograms, heights[-1])))
    for creatinine, mg_dl in sources("creatinine", "egfr"):
        if rate := egfr(mg_dl, sex, age_on(creatinine.day)):
            derived.append(result("egfr", "mL/min/{1.73_m2}", creatinine, rate))
    return derived


def _is_before(first: Entry, second: Entry) -> bool:
    return first.day is not None and second.day is not None and first.day < second.day
