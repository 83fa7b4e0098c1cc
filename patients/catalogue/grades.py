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


def grade_label(name: str) -> str:
    return name.replace("_", " ")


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
