"""Opens a cohort's rows for SQL queries. `tables` and `admissions` list their columns.

These hold the whole records of the cohort's patients, for what is counted from the index:

- `patients`, with the `index_day` and `index_age` of each one's first chosen event, or of its landmark;
- `visits`, `facts` and `attacks`, in which `is_chosen` marks the attacks that the cohort chose.

These hold only what the cohort chose, and so only its period. Figures that count events read them:

- `index_events`: patient, hospital, day, date, age, encounter and index_day;
- `admissions`;
- `new_attacks`, less those with `is_from_member`: another hospital of this snapshot sent the patient, and
  has the same heart attack in its own records. `admissions` has that column too.

`variables` describes the catalogue. `snapshot.cohort` has the period, and `snapshot.cohort.hindsight` says
whether deaths and other outcomes may be counted from the index.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from django.conf import settings

from hospitals.gate import Scope
from jobs.scratch import spill_folder
from patients.catalogue.current import Catalogue, catalogue_for, current_catalogue
from patients.models import Batch, Ledger, Variable
from patients.records.record import Record
from patients.warehouse.admissions import digest_of_name
from patients.warehouse.cohorts import ATTACK, EVERYBODY, VISIT, Cohort
from patients.warehouse.files import HospitalFiles, Parts, Past, Progress
from patients.warehouse.known import known_at
from patients.warehouse.readers import reading
from patients.warehouse.refresh import (
    SnapshotNotReady,
    is_left_to_background,
    may_work_in_background,
    parallel_map,
    refresh_in_background,
)
from patients.warehouse.selection import Selection, within_limits
from patients.warehouse.stored_totals import Stamps
from patients.warehouse.tables import SCHEMAS, tables_of

if TYPE_CHECKING:
    import pandas as pd

# While charts are updated without the files, these are refreshed in the background after so many saves.
_SAVES_PER_REFRESH = 100
_EVERYBODY = {
    "patients": "SELECT *, first_day AS index_day, first_age AS index_age FROM stored_patients",
    "index_events": """SELECT patient, hospital, day, date, age,
        (SELECT min(encounter) FROM stored_admissions a
            WHERE a.patient = v.patient AND a.day IS NOT DISTINCT FROM v.day) AS encounter, day AS index_day
        FROM (SELECT patient, hospital, first_day AS day, first_age AS age,
            if(is_calendar, DATE '1970-01-01' + first_day, NULL) AS date FROM stored_patients) v""",
}
_IS_INDEX_EVENT = """EXISTS (FROM index_events e WHERE e.patient = a.patient
    AND coalesce(e.encounter = a.encounter, e.day IS NOT DISTINCT FROM a.day))"""
_IS_OF_CHOSEN_ATTACK = (
    "EXISTS (FROM attacks t WHERE is_chosen AND t.patient = a.patient AND ordinal = a.attack)"
)


class Snapshot:
    is_old = "false"  # SQL for whether a row is of a patient as they were, in a snapshot of changes.
    size = 0  # About how many patients it has.

    def __init__(
        self, catalogue: Catalogue, ledgers: Sequence[Ledger] = (), names: dict[int, str] | None = None
    ) -> None:
        """`names` are those of the hospitals, by id."""
        self.catalogue, self.cohort = catalogue, EVERYBODY
        self._is_from_member = _member_test(names or {})
        self.versions = {ledger.hospital_id: ledger.version for ledger in ledgers}
        self.last_saved_at = _last_saved_at(ledgers)
        self.sql = new_cursor()
        self.sql.register("variables", _variables_table(catalogue))

    @property
    def data_version(self) -> str:
        """Names the records and the catalogue: the same version always holds the same facts."""
        edited = _edited_at(self.catalogue)
        return hashlib.sha256(f"{sorted(self.versions.items())} {edited}".encode()).hexdigest()[:12]

    def frame(self, query: str, **parameters: Any) -> "pd.DataFrame":
        """Parameters are written $name."""
        return self.sql.execute(query, parameters).df()

    def rows(self, query: str, **parameters: Any) -> list[tuple[Any, ...]]:
        return self.sql.execute(query, parameters).fetchall()

    def value(self, query: str, **parameters: Any) -> Any:
        return self.rows(query, **parameters)[0][0]

    def table(self, query: str, **parameters: Any) -> pa.Table:
        # Asking for Arrow directly plans the query twice, and planning is most of the time for a few rows.
        self.sql.execute(f"CREATE OR REPLACE TEMP TABLE result AS {query}", parameters)
        return self.sql.sql("FROM result").to_arrow_table()

    def define(self, **views: str) -> None:
        """A view opens its files only when a query reads it."""
        create = "CREATE OR REPLACE TEMP VIEW {} WITH (DEFER_BINDING) AS {}"
        self.sql.execute(";".join(create.format(*view) for view in views.items()))

    known_at = staticmethod(known_at)

    def _attach(self, hospitals: Sequence[Parts], has_other_variables: bool, past: Sequence[Past]) -> None:
        """Define the `stored_` tables over the files, without variables that its catalogue lacks."""
        if past:
            self.sql.register("changed", pa.table({"patient": [pk for each in past for pk in each.changed]}))
        self.size = sum(parts.size for parts in hospitals)
        settled = [_quoted(path) for parts in hospitals for path in parts.settled]
        recent = [_quoted(path) for parts in hospitals for path in parts.recent]
        if recent:
            patients = [patient for parts in hospitals for patient in parts.recent_patients]
            self.sql.execute(
                f"CREATE TEMP TABLE recent_patients AS SELECT unnest('{patients}'::BIGINT[]) patient"
            )
        for table, schema in SCHEMAS.items():
            if not settled:
                self.sql.register(f"stored_{table}", schema.empty_table())
                continue
            rows = _read(settled, table)
            if recent:
                rows += f" ANTI JOIN recent_patients USING (patient) UNION ALL {_read(recent, table)}"
            if past:
                self.sql.register(f"past_{table}", pa.concat_tables(each.tables[table] for each in past))
                rows = f"FROM ({rows}) ANTI JOIN changed USING (patient) UNION ALL FROM past_{table}"
            if has_other_variables and "variable" in schema.names:
                rows = f"FROM ({rows}) SEMI JOIN variables USING (variable)"
            self.define(**{f"stored_{table}": rows})

    def _hold(self, tables: dict[str, pa.Table]) -> None:
        """Define the `stored_` tables over rows in memory."""
        for name, table in tables.items():
            self.sql.register(f"stored_{name}", table)

    def selection(self, cohort: Cohort) -> Selection:
        """A cohort's events among all that is stored here. Only the latest selection can be queried."""
        return Selection(self.sql, cohort, self.catalogue, self._is_from_member)

    def _show(self, cohort: Cohort) -> None:
        """Define the views over the `stored_` tables."""
        self.cohort, only = cohort, ""
        attack_test = admission_test = within_limits(cohort)
        if replace(cohort, hospitals=()) == EVERYBODY:
            self.define(**_EVERYBODY)
        else:
            only = "SEMI JOIN patients USING (patient)"
            self.sql.execute(
                f"""CREATE TEMP TABLE index_events AS {self.selection(cohort).chosen};
                CREATE TEMP TABLE patients AS FROM stored_patients JOIN (
                    SELECT patient, min(index_day) AS index_day,
                        min(age) + {int(cohort.landmark_days or 0) // 365} AS index_age
                    FROM index_events GROUP BY patient
                ) USING (patient)"""
            )
            self.size = self.value("SELECT count(*) FROM patients")
            if cohort.unit != VISIT:
                attack_test = admission_test = _IS_INDEX_EVENT
            if cohort.unit == ATTACK:
                admission_test = _IS_OF_CHOSEN_ATTACK
        rows = f"SELECT *, {self._is_from_member} AS is_from_member"
        self.define(
            visits=f"FROM stored_visits {only}",
            facts=f"FROM stored_facts {only}",
            attacks=f"{rows}, {attack_test} AS is_chosen FROM stored_attacks a {only}",
            new_attacks="FROM attacks WHERE is_chosen AND NOT is_from_member",
            admissions=f"{rows} FROM stored_admissions a {only} WHERE {admission_test}",
        )


class Holdings:
    """The hospitals of a scope that have records, and the versions that they have reached. Opens no file."""

    def __init__(self, scope: Scope, only: Sequence[int] = ()) -> None:
        self.scope, self.catalogue = scope, catalogue_for(scope)
        hospitals = {each.pk: each for each in scope.hospitals if each.pk in (only or [each.pk])}
        self._ledgers = list(Ledger.objects.filter(hospital_id__in=hospitals, version__gt=0).order_by("pk"))
        self.stamps: Stamps = [(led.hospital_id, led.version, str(led.committed_at)) for led in self._ledgers]
        self.versions = {hospital: version for hospital, version, _ in self.stamps}
        self.last_saved_at = _last_saved_at(self._ledgers)
        self._names = {pk: hospitals[pk].name for pk in self.versions}
        self._verified = [pk for pk in self.versions if scope.verified_only and hospitals[pk].is_practice]

    @property
    def identity(self) -> str:
        """All that the rows depend on, besides the versions."""
        catalogue = (_edited_at(self.catalogue), list(self.catalogue))
        return f"{self._names} {self.scope.verified_only} {self._verified} {catalogue}"

    def has_since_erased(self) -> bool:
        ledgers = Ledger.objects.filter(hospital_id__in=self.versions).values_list("hospital_id", "version")
        erasures = Batch.objects.filter(kind=Batch.Kind.ERASURE)
        return any(
            erasures.filter(hospital_id=hospital, number__gt=self.versions[hospital]).exists()
            for hospital, version in ledgers
            if version != self.versions[hospital]
        )

    def _files(self, ledger: Ledger) -> HospitalFiles:
        # A hospital's files hold its own variables too, whoever has them built.
        hospital = ledger.hospital_id
        return HospitalFiles(ledger, hospital in self._verified, current_catalogue(hospital))

    def _has_other_variables(self, files: Sequence[HospitalFiles]) -> bool:
        return any(each.catalogue.keys() - self.catalogue.keys() for each in files)

    @contextmanager
    def open(self, cohort: Cohort, progress: Progress, versions: dict[int, int] | None) -> Iterator[Snapshot]:
        with reading(self.scope.hospital_id):
            files = [self._files(ledger) for ledger in self._ledgers]
            backlogs = [each.backlog() for each in files]
            folders = tuple(each.folder for each in files)
            if is_left_to_background(folders, partial(_current_parts, files, backlogs), sum(backlogs)):
                shares = [each.share_done() if n else 1 for each, n in zip(files, backlogs, strict=True)]
                raise SnapshotNotReady(sum(shares) / len(files))
            parts = _current_parts(files, backlogs, progress)
            past = [] if versions is None else [each.past(versions) for each in files]
            snapshot = Snapshot(self.catalogue, self._ledgers, self._names)
            with snapshot.sql:
                try:
                    snapshot._attach(parts, self._has_other_variables(files), [p for p in past if p.changed])
                    snapshot._show(cohort)
                    yield snapshot
                except duckdb.OutOfMemoryException as fault:
                    raise MemoryError from fault

    @contextmanager
    def changes_since(self, stamps: Stamps, cohort: Cohort, most: int) -> Iterator[Snapshot | None]:
        """The patients who changed, each twice: as they are, and under the negative of their id as they were.

        None if there are more than `most`, or if what they were is lost, as it is after an erasure.
        """
        moved = []
        for ledger, then, now in zip(self._ledgers, stamps, self.stamps, strict=True):
            if then != now:
                files = self._files(ledger)
                if (changed := files.changed_between(*then[1:], now[1], most)) is None:
                    yield None
                    return
                most -= len(changed)
                moved.append((files, changed, then[1], now[1]))
        pieces = []
        for files, changed, version_then, version_now in moved:
            was = files.rows_of(changed, version_then)
            pieces.append({n: t.set_column(0, "patient", pc.negate(t["patient"])) for n, t in was.items()})
            pieces.append(files.rows_of(changed, version_now))
        snapshot = Snapshot(self.catalogue, self._ledgers, self._names)
        snapshot.is_old = "patient < 0"
        with snapshot.sql:
            tables = {name: pa.concat_tables(piece[name] for piece in pieces) for name in SCHEMAS}
            if self._has_other_variables([files for files, *_ in moved]):
                tables["facts"] = tables["facts"].filter(pc.field("variable").isin(list(self.catalogue)))
            snapshot._hold(tables)
            snapshot._show(cohort)
            yield snapshot
        for files, changed, version_then, version_now in moved:
            is_due = version_then // _SAVES_PER_REFRESH < version_now // _SAVES_PER_REFRESH
            if (is_due or len(changed) >= _SAVES_PER_REFRESH) and may_work_in_background():
                refresh_in_background(files.folder, partial(_catch_up, files))


@contextmanager
def open_snapshot(
    scope: Scope,
    cohort: Cohort = EVERYBODY,
    progress: Progress = lambda share: None,
    versions: dict[int, int] | None = None,
) -> Iterator[Snapshot]:
    """The scope's records now, or at an earlier snapshot's `versions`. Refreshing reports to `progress`."""
    with Holdings(scope, cohort.hospitals).open(cohort, progress, versions) as snapshot:
        yield snapshot


@contextmanager
def snapshot_of(
    records: Sequence[Record], hospital_id: int, catalogue: Catalogue, cohort: Cohort = EVERYBODY
) -> Iterator[Snapshot]:
    """The same views over a few records in hand, so that a patient is scored as a cohort was trained."""
    snapshot = Snapshot(catalogue)
    with snapshot.sql:
        snapshot._hold(tables_of(records, hospital_id, catalogue))
        snapshot._show(cohort)
        yield snapshot


def _current_parts(
    files: Sequence[HospitalFiles], backlogs: Sequence[int], progress: Progress = lambda share: None
) -> list[Parts]:
    with parallel_map(sum(backlogs)) as build:
        return [
            each.current_parts(partial(_report_share, progress, done, len(files)), build)
            for done, each in enumerate(files)
        ]


def _catch_up(files: HospitalFiles) -> None:
    """So that the next reader of the files finds little to do. That reader also meets any fault."""
    with suppress(OSError):
        _current_parts([files], [files.backlog()])


def _last_saved_at(ledgers: Sequence[Ledger]) -> datetime | None:
    return max(filter(None, (ledger.committed_at for ledger in ledgers)), default=None)


def _edited_at(catalogue: Catalogue) -> datetime:
    return max(variable.changed_at for variable in catalogue.values())


def _report_share(progress: Progress, done: int, total: int, share: float) -> None:
    progress((done + share) / total)


def _member_test(names: dict[int, str]) -> str:
    """SQL for whether `referrer` names one of the other hospitals."""
    if len(names) < 2:
        return "false"
    digests = [digest_of_name(name) for name in names.values()]
    own = f"{digests}[list_position({list(names)}, hospital)]"
    return f"coalesce(list_contains({digests}, referrer) AND referrer != {own}, false)"


def _quoted(part: Path) -> str:
    return str(part).replace("'", "''")


def _read(parts: Sequence[str], table: str) -> str:
    files = ", ".join(f"'{part}.{table}'" for part in parts)
    return f"FROM read_parquet([{files}])"


def new_cursor() -> duckdb.DuckDBPyConnection:
    return _engine().cursor()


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
