"""Grades many observations. Python grades one value from between each two cut points, and each answer."""

from collections.abc import Mapping
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from core.coded_columns import Coded, columns_of_struct, combined, last_of_each
from patients.catalogue.current import Catalogue
from patients.catalogue.grades import ADULT_AGE, GRADES
from patients.models.variable import UNKNOWN, YES, Variable

_TEXT = pa.string()
MEASURE = pa.struct(
    # `value` is canonical, or 1 and 0 for yes and no. `level` is the grade's name or the answer.
    {"comparator": _TEXT, "value": pa.float64(), "level": _TEXT, "grade": pa.int8(), "distance": pa.int8()}
    # `estimate` is the value for a mean or model: half the limit of "<5", and the limit of ">90".
    | {"estimate": pa.float64()}
)
_SAID = ("variable", "text", "value", "comparator", "unit", "sex", "age")


def measured(said: Mapping[str, Coded], catalogue: Catalogue) -> tuple[dict[str, Coded], np.ndarray]:
    """The columns of MEASURE, and which of the observations are facts."""
    values, ages = said["value"], said["age"]
    is_number = ~values.is_in(None)
    is_exact = is_number & said["comparator"].is_in("")
    is_child = Coded.of(ages.values.fill_null(ADULT_AGE).to_numpy() < ADULT_AGE).at(ages.codes)
    scales = combined(said["variable"], said["unit"], said["sex"], is_child, said["comparator"])
    others = len(GRADES) + np.where(is_number, len(said["text"].values) + values.codes, said["text"].codes)
    bands = np.where(is_exact, _cuts_reached(said, scales, catalogue), others)
    kinds = combined(Coded.counting(scales), Coded.counting(bands))
    samples = last_of_each(kinds)
    rows = pa.array(
        map(partial(measure, catalogue), *(said[n].at(samples).to_list() for n in _SAID)), MEASURE
    )
    columns = columns_of_struct(rows, kinds)
    columns |= {name: values.where(is_exact, columns[name]) for name in ("value", "estimate")}
    return columns, rows.is_valid().to_numpy(zero_copy_only=False)[kinds]


def measure(
    catalogue: Catalogue,
    key: str,
    text: str,
    value: float | None,
    comparator: str,
    unit: str,
    sex: str,
    age: int | None,
) -> tuple[Any, ...] | None:
    """The cells of MEASURE for one observation. None if it is no fact."""
    if not (variable := catalogue.get(key)):
        return None
    if value is not None:
        grade = variable.grade(value, comparator, sex, age, unit)
        level = None if grade is None else GRADES[grade]
        estimate = value / 2 if comparator in ("<", "<=") else value
        return (comparator, value, level, grade, variable.distance(level) if level else 0, estimate)
    if variable.kind in (Variable.Kind.TEXT, Variable.Kind.TIME) or text == UNKNOWN:
        return None
    answer = float(text == YES) if variable.kind == Variable.Kind.YES_NO else None
    return ("", answer, text, None, variable.distance(text), answer)


def _cuts_reached(said: Mapping[str, Coded], scales: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    """How many cut points each value is at or above. Rows of one scale have the same ones."""
    samples = last_of_each(scales)
    keys = zip(*(said[name].at(samples).to_list() for name in ("variable", "sex", "unit")), strict=True)
    cuts = [
        catalogue[key].cuts_for(sex, unit).values() if key in catalogue else () for key, sex, unit in keys
    ]
    values = said["value"].values.to_numpy(zero_copy_only=False)[said["value"].codes]
    reached = np.zeros(len(scales), np.int8)
    for one_of_each in zip_longest(*cuts, fillvalue=np.inf):
        reached += values >= np.array(one_of_each)[scales]
    return reached
