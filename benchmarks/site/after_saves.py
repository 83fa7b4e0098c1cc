"""Times the pages of charts and of the audit with no save before them, and after saves."""

import statistics
import time
from collections.abc import Iterator
from itertools import cycle
from typing import Any

from django.conf import settings
from django.test import Client

from hospitals.gate import Gate
from patients.models import Patient
from patients.records.read import read_record
from patients.records.save import save_record

PAGES = {
    "overview": "/reports/",
    **{topic: f"/reports/{topic}/" for topic in ("year", "age", "gender", "deaths", "risk-factors", "pivot")},
    "one measurement": "/reports/biochemistry/?variable=total_cholesterol",
    "a cohort": "/reports/year/?age_min=50&age_max=69&findings=diabetes:yes",
    "audit: indicators": "/care/",
    "audit: delays": "/care/delays/",
    "audit: deaths": "/care/deaths/",
    "Today's signals": "/care/signals/",
}
REPEATS = 3


def _corrections(admitted: list[int]) -> Iterator[None]:
    """Each step changes the pressures of an admitted patient, and so a risk that the audit adds up."""
    for patient_id in cycle(admitted):
        pressures = [entry for entry in read_record(patient_id).entries.values() if entry.variable == "sbp"]
        other = [(entry, float(int(entry.value or 0) ^ 1)) for entry in pressures]
        entries = [entry._replace(value=value, text=f"{value:g}") for entry, value in other]
        if entries:
            save_record(Gate.operator(), Patient.objects.get(pk=patient_id), entries)
            yield


def time_pages(cast: dict[str, Any], many: int) -> dict[str, list[float]]:
    """Seconds at the first view, with no save, after one save, and after `many`."""
    settings.ALLOWED_HOSTS = ["testserver"]
    client, saves = Client(), _corrections([each["admitted"] for each in cast["admissions"]])
    client.cookies[settings.SESSION_COOKIE_NAME] = cast["doctors"][0]

    def view(path: str, after: int = 0) -> float:
        for _ in range(after):
            next(saves)
        started = time.perf_counter()
        assert client.get(path, secure=True).status_code == 200
        return time.perf_counter() - started

    view("/reports/pivot/?rows=year")  # Loads the libraries.
    times = {name: [view(path)] for name, path in PAGES.items()}
    for name, path in PAGES.items():
        view(path)
        times[name] += [statistics.median(view(path, after) for _ in range(REPEATS)) for after in (0, 1)]
    for place, (name, path) in enumerate(PAGES.items()):
        times[name].append(view(path, 0 if place else many))
    return times
