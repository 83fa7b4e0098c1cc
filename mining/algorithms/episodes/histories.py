"""Patients' events in time order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.errors import UserError

# Leaves room in 64 bits for the difference of two times.
LATEST_TIME = 10**18


@dataclass(frozen=True, eq=False)
class Histories:
    """One entry for each event, sorted by patient, time and event. An event is an index into `names`."""

    patients: np.ndarray
    times: np.ndarray
    events: np.ndarray
    names: Sequence[str]

    @classmethod
    def of(cls, rows: Iterable[tuple[Any, int, str]]) -> "Histories":
        """From (patient, time, event) rows in any order."""
        patients: dict[Any, int] = {}
        names: dict[str, int] = {}
        coded = [
            (patients.setdefault(patient, len(patients)), time, names.setdefault(name, len(names)))
            for patient, time, name in rows
        ]
        patient_column, times, events = np.array(coded, np.int64).reshape(-1, 3).T
        return cls.from_columns(patient_column, times, events, list(names))

    @classmethod
    def from_columns(
        cls, patients: np.ndarray, times: np.ndarray, events: np.ndarray, names: Sequence[str]
    ) -> "Histories":
        """From integer columns in any order, with patients numbered from 0 up. Equal rows count once."""
        earliest, latest = int(times.min(initial=0)), int(times.max(initial=0))
        if max(-earliest, latest) > LATEST_TIME:
            raise UserError(f"Times must lie within {LATEST_TIME:,} of zero. Use a larger unit.")
        shape = int(patients.max(initial=0)) + 1, latest - earliest + 1, max(len(names), 1)
        if shape[0] * shape[1] * shape[2] < 2**63:
            # One key sorts several times faster than three.
            keys = np.sort(np.ravel_multi_index((patients, times.astype(np.int64) - earliest, events), shape))
            rows = np.array(np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], shape))
            rows[1] += earliest
        else:
            rows = np.unique(np.array([patients, times, events], np.int64), axis=1)
        return cls(rows[0].copy(), rows[1].copy(), rows[2].astype(np.int32), names)

    def __len__(self) -> int:
        return len(self.events)

    @property
    def patient_count(self) -> int:
        return int(np.count_nonzero(np.diff(self.patients, prepend=-1)))

    def take(self, chosen: np.ndarray) -> "Histories":
        """The events that a mask picks."""
        return Histories(self.patients[chosen], self.times[chosen], self.events[chosen], self.names)

    def numbers_of(self, names: Iterable[str]) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.names)}
        try:
            return [numbers[name] for name in names]
        except KeyError as error:
            raise UserError(
                f"No patient has the event {error}. Check its spelling and letter case."
            ) from None
