"""Reads a cohort some patients at a time, so that no query sorts or groups the facts of a whole registry."""

from collections.abc import Iterator

from patients.warehouse.snapshot import Snapshot

PATIENTS_AT_ONCE = 20_000


def each_part(snapshot: Snapshot) -> Iterator[str]:
    """Narrows the views `some_patients`, `some_visits`, `some_facts` and `some_attacks` to each part in turn.

    Gives SQL for whether a row's `patient` is in the part. Ids ascend, and an empty cohort has one part.
    """
    spans = snapshot.rows(
        f"""SELECT min(patient), max(patient) FROM (
            SELECT patient, (row_number() OVER (ORDER BY patient) - 1) // {PATIENTS_AT_ONCE} AS part
            FROM patients
        ) GROUP BY part ORDER BY part"""
    )
    for first, last in spans or [(0, 0)]:
        is_in_part, tables = f"patient BETWEEN {first} AND {last}", ("patients", "visits", "facts", "attacks")
        snapshot.define(**{f"some_{table}": f"FROM {table} WHERE {is_in_part}" for table in tables})
        yield is_in_part
