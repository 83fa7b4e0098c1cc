"""Works out the patient's age at each of many entries, once for each patient and day."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from core.coded_columns import NONE, Coded, combined, last_of_each
from patients.records.dates import age_from
from patients.records.record import Record


class Ages:
    def __init__(self, entries: Mapping[str, Coded]) -> None:
        """`entries` has `day`, and `patient`, whose codes are the records' numbers."""
        self._entries, patients = entries, entries["patient"]
        self._moments = combined(patients, entries["day"])
        self._samples = last_of_each(self._moments)
        self._days = entries["day"].at(self._samples).to_list()  # Each record's, from its `_firsts` on.
        numbers = np.arange(len(patients.values) + 1)
        self._firsts = np.searchsorted(patients.codes[self._samples], numbers).tolist()
        self._ages = np.full(len(self._days), None)

    def add(self, number: int, record: Record) -> None:
        own = slice(*self._firsts[number : number + 2])
        self._ages[own] = list(map(record.age_on, self._days[own]))

    def add_by_births(self, births: np.ndarray) -> None:
        """For patients of whom no age is stated. These are the rows of their birth dates."""
        patients, days = self._entries["patient"], self._entries["day"]
        by_patient = np.full(len(patients.values), NONE)
        by_patient[patients.codes[births]] = births
        born = by_patient[patients.codes[self._samples]]
        is_wanted = (born != NONE) & ~days.at(self._samples).is_in(None)
        born, rows = born[is_wanted], self._samples[is_wanted]
        said = self._entries["basis"].at(born), days.at(born), days.at(rows)
        self._ages[is_wanted] = list(map(age_from, *(each.to_list() for each in said)))

    def column(self) -> Coded:
        return Coded.of(pa.array(self._ages.tolist(), pa.int16())).at(self._moments)
