"""Lists the admissions behind a figure of the audit, for those who may see patients."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import NamedTuple, cast

from core.errors import NotFound
from hospitals.audit import audit as add_to_trail
from hospitals.gate import Gate, Use
from patients.catalogue.current import Catalogue
from patients.models import Patient
from patients.records.dates import day_of
from patients.records.entries import HEART_ATTACK, VISIT, key_of, slot_of
from patients.search.text import matching
from reports.audit import deaths
from reports.audit.delays import DELAYS, Delay
from reports.audit.engine import Audit, verdicts
from reports.audit.indicators import INDICATORS, MISSED, STATES, UNKNOWN, Indicator
from reports.audit.reasons import NO_REASON, reason_choices, reason_sql
from reports.audit.selection import GROUPINGS

PARAMETERS = ("indicator", "delay", "deaths", "state", "reason", "lacks")
ORDERS = {
    "newest": "Newest first",
    "oldest": "Oldest first",
    "highest": "Highest first",
    "lowest": "Lowest first",
}
LONGEST_SEARCH = 200
DEATHS = {"in_hospital": "Deaths in hospital", "at_30_days": "Deaths within 30 days"}


class Case(NamedTuple):
    patient: Patient
    admission_key: str
    day: date | None
    diagnosis: str
    figure: float | None  # The delay or the risk, in the list's `unit`.
    reason: str
    findings: list[str]  # What it lacks, or the parts of a composite that it missed.


def variable_label(key: str, catalogue: Catalogue) -> str:
    return {HEART_ATTACK: "Type of heart attack", "age": "Age"}.get(key) or catalogue[key].name


class Cases(Sequence[Case]):
    """The list that a query string names, for a paginator. Reading a page of it goes into the audit trail."""

    indicator: Indicator | None = None

    def __init__(self, gate: Gate, audit: Audit, query: Mapping[str, str]) -> None:
        if not audit.scope.may_name_patients:
            raise NotFound
        self._gate, self._audit, self._catalogue = gate, audit, audit.catalogue
        self.title, self.figure_name, self.unit, self.narrowed_to = "Admissions", "", "", ""
        self._rows, self._figure, self._reason = "admissions", "NULL::DOUBLE", f"'{NO_REASON}'"
        self._states: dict[str, tuple[str, str]] = {"all": ("All", "true")}  # Each with its label and test.
        try:
            if query.get("indicator"):
                self._of_indicator(INDICATORS[query["indicator"]])
            elif query.get("delay"):
                self._of_delay(DELAYS[query["delay"]])
            elif query.get("deaths"):
                self._of_deaths(query["deaths"])
            self.state = query.get("state") or next(iter(self._states))
            self._test = f"{self._states[self.state][1]} AND {self._narrowing(query)}"
        except KeyError:
            raise NotFound from None
        self.search = query.get("q", "").strip()[:LONGEST_SEARCH]
        if self.search:
            self._test += f" AND {self._is_found()}"
        self.orders = {k: label for k, label in ORDERS.items() if self.unit or k in ("newest", "oldest")}
        usual = "highest" if query.get("delay") else "newest"
        self.order = query["sort"] if query.get("sort") in self.orders else usual

    def _of_indicator(self, indicator: Indicator) -> None:
        self.indicator, self.title = indicator, indicator.name
        self._rows, self._reason = self._audit.rows_sql(indicator), reason_sql(indicator)
        self._states = {state: (state.capitalize(), indicator.is_sql(state)) for state in (MISSED, *STATES)}
        if delay := DELAYS.get(indicator.delay):
            self._figure, self.figure_name, self.unit = delay.sql, delay.name, delay.unit

    def _of_delay(self, delay: Delay) -> None:
        self.title, self._figure, self.figure_name, self.unit = delay.name, delay.sql, delay.name, delay.unit
        self._states = {
            "timed": ("Timed", f"{delay.eligible.sql} AND {delay.sql} IS NOT NULL"),
            "untimed": ("A time is missing", f"{delay.eligible.sql} AND {delay.sql} IS NULL"),
        }

    def _of_deaths(self, kind: str) -> None:
        self.title, self._rows = DEATHS[kind], deaths.IN_HOSPITAL
        if kind == "at_30_days":
            if not (scored := deaths.rows_at_30_days(self._audit)):
                raise NotFound
            self._rows = deaths.due_rows(scored[1], day_of(self._audit.today))
        if self._audit.scope.hospital in self._gate.workplaces(Use.RISKS):
            self._figure, self.figure_name, self.unit = "100 * risk", "Risk on arrival", "%"
        self._states = {
            "died": ("Scored, and died", f"{deaths.IS_SCORED} AND died"),
            "scored": ("Scored", deaths.IS_SCORED),
            "unscored": ("Not scored", f"NOT ({deaths.IS_SCORED})"),
            "unscored_died": ("Not scored, and died", "died AND risk IS NULL"),
        }

    def _narrowing(self, query: Mapping[str, str]) -> str:
        if self.indicator and self.state == MISSED and (reason := query.get("reason")):
            self.narrowed_to = (reason_choices(self._catalogue) | {NO_REASON: "No reason given"})[reason]
            return f"{self._reason} = '{reason}'"
        if self.indicator and self.state == UNKNOWN and (variable := query.get("lacks")):
            self.narrowed_to = f"Lacks: {variable_label(variable, self._catalogue)}"
            return self.indicator.is_not_missed.lacks_sql(variable)
        return "true"

    def _is_found(self) -> str:
        """SQL for the patients whose name, record number or birth date was searched for."""
        hospital_id = cast(int, self._audit.scope.hospital_id)  # Only a hospital's own scope names patients.
        patients = Patient.objects.visible_to(self._gate).filter(hospital_id=hospital_id)
        ids = list(matching(patients, hospital_id, self.search).values_list("pk", flat=True))
        return f"patient IN (SELECT unnest({ids}))" if ids else "false"

    def _count(self, *tests: str) -> list[int]:
        totals = ", ".join(f"count(*) FILTER ({test})" for test in tests)
        where = self._audit.selection.sql
        return list(self._audit.snapshot.rows(f"SELECT {totals} FROM {self._rows} WHERE {where}")[0])

    @cached_property
    def tabs(self) -> list[tuple[str, str, int]]:
        """Each state of this figure, with its label and its admissions."""
        labels, tests = zip(*self._states.values(), strict=True)
        return list(zip(self._states, labels, self._count(*tests), strict=True))

    @cached_property
    def _length(self) -> int:
        return self._count(self._test)[0]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, page: slice) -> list[Case]:  # type: ignore[override]
        order = {
            "newest": "date DESC, arrived_at DESC",
            "oldest": "date, arrived_at",
            "highest": "figure DESC",
            "lowest": "figure",
        }[self.order]
        rows = self._audit.snapshot.rows(
            f"""SELECT patient, encounter, date, {GROUPINGS["diagnosis"].sql}, {self._figure} AS figure,
                {self._reason}
            FROM {self._rows} WHERE {self._audit.selection.sql} AND {self._test}
            ORDER BY {order}, patient, encounter LIMIT {page.stop - page.start} OFFSET {page.start}"""
        )
        ids = [row[0] for row in rows]
        patients, findings = Patient.objects.visible_to(self._gate).in_bulk(ids), self._findings(ids)
        add_to_trail(
            self._gate, "patients.searched", self._audit.scope.hospital_id, report=self.title, shown=len(rows)
        )
        return [
            Case(
                patients[patient],
                key_of(patient, slot_of(VISIT, encounter)),
                day,
                GROUPINGS["diagnosis"].choices[diagnosis],
                figure,
                "" if reason == NO_REASON else reason,
                findings.get((patient, encounter), []),
            )
            for patient, encounter, day, diagnosis, figure, reason in rows
            if patient in patients
        ]

    def _findings(self, patient_ids: list[int]) -> dict[tuple[int, str], list[str]]:
        if not patient_ids:
            return {}
        snapshot, where = self._audit.snapshot, f"patient IN {patient_ids}"
        if self.indicator and self.state == UNKNOWN:
            return {
                case: [variable_label(key, self._catalogue) for key in verdict.lacks]
                for case, (verdict,) in verdicts(snapshot, where, [self.indicator]).items()
            }
        if self.indicator and self.indicator.parts and self.state == MISSED:
            return {
                case: [part.indicator.name for part in parts if part.state == MISSED]
                for case, parts in verdicts(snapshot, where, self.indicator.parts).items()
            }
        if self._rows == deaths.IN_HOSPITAL:
            return {
                case: [variable_label(key, self._catalogue) for key in lacks]
                for case, (_, lacks) in deaths.grace_of(snapshot, where).items()
            }
        return {}
