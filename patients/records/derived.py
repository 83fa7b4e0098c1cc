"""Measurements that follow from others. They are worked out on reading, and never stored."""

from collections.abc import Callable

from patients.catalogue.grades import ADULT_AGE
from patients.records.entries import Entry

DERIVED = "derived"  # Their `source_id`.
BMI_VARIABLES, EGFR_VARIABLES = ("weight", "height", "bmi"), ("creatinine", "egfr")  # All that they look at.
SOURCES = {"bmi": "weight", "egfr": "creatinine"}  # Whose date and slot each takes.
UNITS = {"bmi": "kg/m2", "egfr": "mL/min/{1.73_m2}"}

AgeOn = Callable[[int | None], int | None]


def body_mass_index(weight_kg: float, height_cm: float) -> float:
    return weight_kg / (height_cm / 100) ** 2


def egfr(creatinine_mg_dl: float, sex: str, age: int | None) -> float | None:
    """CKD-EPI 2021, for adults (Inker et al., N Engl J Med 2021;385:1737)."""
    if age is None or age < ADULT_AGE or sex not in ("female", "male"):
        return None
    kappa, alpha, scale = (0.7, -0.241, 1.012) if sex == "female" else (0.9, -0.302, 1.0)
    ratio = creatinine_mg_dl / kappa
    return 142 * min(ratio, 1) ** alpha * max(ratio, 1) ** -1.2 * 0.9938**age * scale


def derive(by_variable: dict[str, list[Entry]], sex: str, age_on: AgeOn) -> list[Entry]:
    if "weight" not in by_variable and "creatinine" not in by_variable:
        return []
    derived = [
        _result("bmi", weight, body_mass_index(weight.value or 0, height.value or 0))
        for weight, height in weights_with_heights(by_variable, age_on)
    ]
    for creatinine in sources_of("egfr", by_variable):
        if rate := egfr(creatinine.value or 0, sex, age_on(creatinine.day)):
            derived.append(_result("egfr", creatinine, rate))
    return derived


def sources_of(key: str, by_variable: dict[str, list[Entry]]) -> list[Entry]:
    """The exact measurements from which it may be worked out, on days for which it was not given."""
    given = {entry.day for entry in by_variable.get(key, [])}
    sources = by_variable.get(SOURCES[key], [])
    return [entry for entry in sources if entry.value and not entry.comparator and entry.day not in given]


def weights_with_heights(by_variable: dict[str, list[Entry]], age_on: AgeOn) -> list[tuple[Entry, Entry]]:
    """An adult's height carries forward to later weighings."""
    pairs = []
    for weight in sources_of("bmi", by_variable):
        for height in reversed(by_variable.get("height", [])):
            if height.value and (
                height.day == weight.day
                or (_is_before(height, weight) and (age_on(height.day) or 0) >= ADULT_AGE)
            ):
                pairs.append((weight, height))
                break
    return pairs


def _result(key: str, source: Entry, value: float) -> Entry:
    return source._replace(variable=key, text=f"{value:.1f}", value=value, unit=UNITS[key], source_id=DERIVED)


def _is_before(first: Entry, second: Entry) -> bool:
    return first.day is not None and second.day is not None and first.day < second.day
