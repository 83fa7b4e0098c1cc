"""Opens a cohort's rows for SQL queries on `patients`, `visits`, `attacks`, `admissions` and `facts`.

`variables` describes the catalogue. `patients` also has `index_day` and `index_age`. `attacks` and
`admissions` also have `is_from_member`: another hospital of this snapshot sent the patient, and has the
same heart attack in its own records. Figures that count heart attacks read `new_attacks`, which leaves
those out.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from django.conf import settings

from hospitals.gate import Scope
from jobs.scratch import spill_folder
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Ledger, Variable
from patients.records.record import Record
from patients.warehouse.admissions import digest_of_name
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.files import HospitalFiles, Parts, Progress
from patients.warehouse.refresh import (
    SnapshotNotReady,
    is_too_long_a_wait,
    parallel_map,
    refresh_in_background,
)
from patients.warehouse.tables import BEFORE_ALL_DAYS, SCHEMAS, tables_of

if TYPE_CHECKING:
    import pandas as pd


class Snapshot:
    def __init__(
        self, catalogue: Catalogue, ledgers: Sequence[Ledger] = (), names: dict[int, str] | None = None
    ) -> None:
        """`names` are those of the hospitals, by id."""
        self.catalogue = catalogue
        self._is_from_member = _member_test(names or {})
        self.versions = {ledger.hospital_id: ledger.version for ledger in ledgers}
        self.last_saved_at: datetime | None = max(
            filter(None, (led.committed_at for led in ledgers)), default=None
        )
        self.sql = _engine().cursor()
        self.sql.register("variables", _variables_table(catalogue))

    @property
    def data_version(self) -> str:
        """Names the records and the catalogue: the same version always holds the same facts."""
        edited = max(variable.changed_at for variable in self.catalogue.values())
        return hashlib.sha256(f"{sorted(self.versions.items())} {edited}".encode()).hexdigest()[:12]

    def frame(self, query: str, **parameters: Any) -> "pd.DataFrame":
        """Parameters are written $name."""
        return self.sql.execute(query, parameters).df()

    def rows(self, query: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.sql.execute(query, parameters).fetchall()

    def value(self, query: str, **parameters: Any) -> Any:
        return self.rows(query, **parameters)[0][0]

    @staticmethod
    def known_at(index: str, facts: str = "facts", key: str = "patient, index_day") -> str:
        """SQL for each variable's latest fact at an index visit. `index` has `patient` and `index_day`.

        Measurements and lasting answers carry forward; a symptom counts only on its day; what ended is "no".
        On the day of an admission they are its arrival values.
        `key` names the columns that tell the rows of `index` apart, and leads the result.
        """
        so_far = f"""FROM {facts} f JOIN {index} i USING (patient) JOIN variables v USING (variable)
            WHERE ((known_on IS NOT DISTINCT FROM index_day AND coalesce(day >= index_day, true))
                OR (known_on <= index_day AND v.carries_forward))"""
        return f"""
            SELECT {key}, variable, day, comparator, grade, estimate, level, distance
            {so_far} AND replaced_on > coalesce(index_day, {BEFORE_ALL_DAYS})
            UNION ALL
            SELECT {key}, variable, day, comparator, grade,
                   if(end_day < index_day, 0, estimate) AS estimate,
                   if(end_day < index_day, 'no', level) AS level,
                   if(end_day < index_day, 0, distance) AS distance
            {so_far} AND replaced_on IS NULL
            QUALIFY row_number() OVER (
                PARTITION BY {key}, variable
                ORDER BY coalesce(end_day < index_day, false), known_on DESC,
                    coalesce(is_on_arrival, false) DESC, day DESC, time DESC, estimate DESC, level DESC
            ) = 1"""

    def _attach(self, hospitals: Sequence[Parts]) -> None:
        """Define the `stored_` tables over the files."""
        settled = [path for parts in hospitals for path in parts.settled]
        recent = [path for parts in hospitals for path in parts.recent]
        if recent:
            patients = [patient for parts in hospitals for patient in parts.recent_patients]
            self.sql.register("recent_ids", pa.table({"patient": patients}))
            self.sql.execute("CREATE TEMP TABLE recent_patients AS FROM recent_ids")
        for table, schema in SCHEMAS.items():
            if not settled:
                self.sql.register(f"stored_{table}", schema.empty_table())
                continue
            rows = _read(settled, table)
            if recent:
                rows += f" ANTI JOIN recent_patients USING (patient) UNION ALL {_read(recent, table)}"
            self.sql.execute(f"CREATE TEMP VIEW stored_{table} AS {rows}")

    def _show(self, cohort: Cohort) -> None:
        """Define the views over the `stored_` tables."""
        if replace(cohort, hospitals=()) == EVERYBODY:
            patients, only = (
                "SELECT *, first_day AS index_day, first_age AS index_age FROM stored_patients",
                "",
            )
        else:
            self._select(cohort)
            patients, only = "SELECT * FROM cohort", "SEMI JOIN cohort USING (patient)"
        from_member = f"*, {self._is_from_member} AS is_from_member"
        self.sql.execute(
            f"""CREATE TEMP VIEW patients AS {patients};
            CREATE TEMP VIEW visits AS SELECT * FROM stored_visits {only};
            CREATE TEMP VIEW attacks AS SELECT {from_member} FROM stored_attacks {only};
            CREATE TEMP VIEW new_attacks AS FROM attacks WHERE NOT is_from_member;
            CREATE TEMP VIEW admissions AS SELECT {from_member} FROM stored_admissions {only};
            CREATE TEMP VIEW facts AS SELECT * FROM stored_facts {only}"""
        )

    def _select(self, cohort: Cohort) -> None:
        tests = {"date_from": "date >=", "date_to": "date <=", "age_min": "age >=", "age_max": "age <="}
        limits = {name: getattr(cohort, name) for name in tests if getattr(cohort, name) is not None}
        candidates = "SELECT *, first_day AS index_day, first_age AS index_age FROM stored_patients"
        if limits:
            candidates = f"""SELECT * FROM stored_patients JOIN (
                SELECT patient, min(day) AS index_day, min(age) AS index_age FROM stored_visits
                WHERE {" AND ".join(f"{tests[name]} ${name}" for name in limits)} GROUP BY patient
            ) USING (patient)"""
        self.rows(
            f"""CREATE TEMP TABLE cohort AS SELECT * FROM ({candidates})
            WHERE $sex IN ('', sex) AND ($had_attack IS NULL OR (attacks > 0) = $had_attack)""",
            sex=cohort.sex,
            had_attack=cohort.had_attack,
            **limits,
        )
        if cohort.findings:
            known = self.known_at("cohort", "(FROM stored_facts WHERE variable IN $keys)")
            self.rows(
                f"""DELETE FROM cohort WHERE patient NOT IN (
                    SELECT patient FROM ({known}) WHERE variable || ':' || level IN $findings
                    GROUP BY patient HAVING count(*) = len($keys))""",
                findings=list(cohort.findings),
                keys=list({finding.split(":")[0] for finding in cohort.findings}),
            )


@contextmanager
def open_snapshot(
    scope: Scope, cohort: Cohort = EVERYBODY, progress: Progress = lambda share: None
) -> Iterator[Snapshot]:
    """The scope's records as they are now. Refreshing reports to `progress`."""
    catalogue = current_catalogue()
    hospitals = {
        hospital.pk: hospital
        for hospital in scope.hospitals
        if hospital.pk in (cohort.hospitals or [hospital.pk])
    }
    ledgers = list(Ledger.objects.filter(hospital_id__in=hospitals, version__gt=0).order_by("pk"))
    files = [
        HospitalFiles(ledger, scope.verified_only and hospitals[ledger.hospital_id].is_practice, catalogue)
        for ledger in ledgers
    ]
    backlogs = [each.backlog() for each in files]
    if is_too_long_a_wait(sum(backlogs)):
        refresh_in_background(tuple(each.folder for each in files), partial(_current_parts, files, backlogs))
        shares = [each.share_done() if backlog else 1 for each, backlog in zip(files, backlogs, strict=True)]
        raise SnapshotNotReady(sum(shares) / len(files))
    parts = _current_parts(files, backlogs, progress)
    snapshot = Snapshot(
        catalogue, ledgers, {led.hospital_id: hospitals[led.hospital_id].name for led in ledgers}
    )
    with snapshot.sql:
        try:
            snapshot._attach(parts)
            snapshot._show(cohort)
            yield snapshot
        except duckdb.OutOfMemoryException as fault:
            raise MemoryError from fault


@contextmanager
def snapshot_of(records: Sequence[Record], hospital_id: int, catalogue: Catalogue) -> Iterator[Snapshot]:
    """The same views over a few records in hand, so that a patient is scored as a cohort was trained."""
    snapshot = Snapshot(catalogue)
    with snapshot.sql:
        for name, table in tables_of(records, hospital_id, catalogue).items():
            snapshot.sql.register(f"stored_{name}", table)
        snapshot._show(EVERYBODY)
        yield snapshot


def _current_parts(
    files: Sequence[HospitalFiles], backlogs: Sequence[int], progress: Progress = lambda share: None
) -> list[Parts]:
    with parallel_map(sum(backlogs)) as build:
        return [
            each.current_parts(partial(_report_share, progress, done, len(files)), build)
            for done, each in enumerate(files)
        ]


def _report_share(progress: Progress, done: int, total: int, share: float) -> None:
    progress((done + share) / total)


def _member_test(names: dict[int, str]) -> str:
    """SQL for whether `referrer` names one of the other hospitals."""
    if len(names) < 2:
        return "false"
    digests = [digest_of_name(name) for name in names.values()]
    own = f"{digests}[list_position({list(names)}, hospital)]"
    return f"coalesce(list_contains({digests}, referrer) AND referrer != {own}, false)"


def _read(parts: Sequence[Path], table: str) -> str:
    files = ", ".join("'" + f"{part}.{table}".replace("'", "''") + "'" for part in parts)
    return f"FROM read_parquet([{files}])"


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    engine = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,  # It would download them.
            "memory_limit": f"{settings.JOB_MEMORY_LIMIT_MB // 3}MB",
            "temp_directory": str(spill_folder()),
        }
    )
    engine.execute("SET GLOBAL parquet_metadata_cache = true")
    return engine


def _variables_table(catalogue: Catalogue) -> pa.Table:
    variables = catalogue.recordable
    return pa.table(
        {
            "variable": [variable.key for variable in variables],
            "position": pa.array(range(len(variables)), pa.int16()),
            "kind": [variable.kind for variable in variables],
            "parent": [variable.parent_id for variable in variables],
            "weight": [variable.weight for variable in variables],
            "is_known_later": [variable.is_known_later for variable in variables],
            "carries_forward": [v.is_lasting or v.kind == Variable.Kind.NUMBER for v in variables],
        }
    )
