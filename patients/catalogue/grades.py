"""The seven grades of a measurement, from -3 (extremely low) to 3 (extremely high)."""

import math
from collections.abc import Mapping

GRADES = {
    -3: "extremely_low",
    -2: "very_low",
    -1: "low",
    0: "normal",
    1: "high",
    2: "very_high",
    3: "extremely_high",
}
GRADE_OF = {name: grade for grade, name in GRADES.items()}
ADULT_AGE = 18

Cuts = Mapping[str, float]

# Guidelines round a cut in each of its units: LDL of 190 mg/dL is printed as 4.9 mmol/L, which is 189.5.
# By variable and folded unit: each canonical cut, and how it is printed in that unit.
PRINTED_CUTS: dict[tuple[str, str], dict[float, str]] = {
    ("total_cholesterol", "mmol/l"): {200: "5.2", 240: "6.2", 310: "8"},
    ("ldl", "mmol/l"): {130: "3.4", 160: "4.1", 190: "4.9"},
    ("hdl", "mmol/l"): {40: "1", 50: "1.3"},
    ("triglycerides", "mmol/l"): {150: "1.7", 200: "2.3", 500: "5.6"},
    ("glucose", "mmol/l"): {54: "3", 70: "3.9", 100: "5.6", 126: "7", 200: "11.1"},
    ("hba1c", "mmol/mol"): {5.7: "39", 6.5: "48", 9: "75"},
}

# By variable: the grades for which clinicians have words of their own.
_CLINICAL_LABELS = {
    "lvef": {"low": "mildly reduced", "very_low": "reduced", "extremely_low": "severely reduced"},
}


def grade_label(name: str, variable_key: str) -> str:
    return _CLINICAL_LABELS.get(variable_key, {}).get(name) or name.replace("_", " ")


def grade_by(cuts: Cuts, value: float, comparator: str = "") -> int | None:
    """The most extreme cut that the value meets. "<5" has a grade only if all it allows share one."""
    if not comparator:
        met = [
            GRADE_OF[name]
            for name, cut in cuts.items()
            if (value < cut if GRADE_OF[name] < 0 else value >= cut)
        ]
        return max(met, key=abs, default=0)
    far_end = -math.inf if comparator.startswith("<") else math.inf
    near_end = value if comparator.endswith("=") else math.nextafter(value, far_end)
    grade = grade_by(cuts, near_end)
    return grade if grade == grade_by(cuts, far_end) else None
