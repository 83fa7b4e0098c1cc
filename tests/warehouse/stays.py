"""Admissions for the warehouse's tests."""

from patients.catalogue.current import current_catalogue
from patients.records.entries import ADMISSION, Entry
from patients.records.values import read_entry
from tests.fixtures.records import when


def stay(day, results=(), catalogue=None, **values):
    """`results` are (variable, typed, day, time). Times are London's."""
    catalogue = catalogue or current_catalogue()
    made = [Entry("visit", *when(day), ADMISSION)]
    made += [
        read_entry(catalogue, key, str(typed), when(day), zone="Europe/London")
        for key, typed in values.items()
    ]
    made += [
        read_entry(catalogue, key, typed, when(on))._replace(time=time) for key, typed, on, time in results
    ]
    return [entry._replace(encounter=f"stay {day}") for entry in made]
