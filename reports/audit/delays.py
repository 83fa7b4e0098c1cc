"""The delays of an admission, and the median and spread of each."""

from typing import TYPE_CHECKING, Any, NamedTuple

from core.statistics.estimate import Estimate
from patients.records.admission_course import DOOR_TO_NEEDLE_LIMIT, DOOR_TO_WIRE_LIMIT
from reports.audit import indicators as who
from reports.audit.rules import Rule, stated
from reports.audit.selection import GROUPINGS

if TYPE_CHECKING:
    from patients.warehouse.running_totals import Distribution
    from reports.audit.engine import Audit


class Delay(NamedTuple):
    key: str
    name: str
    start: str
    end: str
    eligible: Rule
    eligible_text: str
    limit: int | None = None  # In its unit.
    unit: str = "minutes"

    @property
    def sql(self) -> str:
        """Its length, in its unit."""
        return f"({self.end} - {self.start}) / {60 if self.unit == 'hours' else 1}"


class Spread(NamedTuple):
    """Of the eligible admissions, `timed` have both times and `untimed` lack one."""

    timed: int
    untimed: int
    median: Estimate  # Between the quartiles.
    ninetieth: float | None


_DIRECT = who.PRIMARY_PCI & ~who.TRANSFERRED_IN, "STEMI with primary PCI, not transferred in"
_SENT = who.PRIMARY_PCI & who.TRANSFERRED_IN, "STEMI transferred in for primary PCI"
_CALLED = who.PRIMARY_PCI & who.BY_AMBULANCE, "STEMI with primary PCI, by ambulance"
_PCI = who.PRIMARY_PCI, "STEMI with primary PCI"
_LYSED = who.LYSIS & ~who.TRANSFERRED_IN, "STEMI with thrombolysis, not transferred in"
_STUDIED = (
    who.NSTEMI & ~stated("angiography", "no", "contraindicated"),
    "NSTEMI, unless angiography was not done",
)
DELAYS = {
    delay.key: delay
    for delay in (
        Delay("door_to_wire", "Door to wire", "arrived_at", "wire_at", *_DIRECT, DOOR_TO_WIRE_LIMIT),
        Delay("call_to_wire", "Call to wire", "call_at", "wire_at", *_CALLED, 150),
        Delay("contact_to_wire", "First contact to wire", "first_contact_at", "wire_at", *_DIRECT, 90),
        Delay("ecg_to_wire", "ECG to wire", "ecg_at", "wire_at", *_PCI, 60),
        Delay("door_to_needle", "Door to needle", "arrived_at", "lysis_at", *_LYSED, DOOR_TO_NEEDLE_LIMIT),
        Delay("onset_to_door", "Onset to door", "onset_at", "arrived_at", who.STEMI, "STEMI"),
        Delay(
            "door_in_door_out",
            "Door in to door out",
            "first_hospital_at",
            "left_first_hospital_at",
            *_SENT,
            30,
        ),
        Delay(
            "transfer_to_wire", "Transfers: first contact to wire", "first_contact_at", "wire_at", *_SENT, 120
        ),
        Delay(
            "door_to_angiography",
            "Door to angiography",
            "arrived_at",
            "angiography_at",
            *_STUDIED,
            72,
            "hours",
        ),
    )
}


def lengths_of(audit: "Audit", delay: Delay) -> "Distribution | None":
    """None if no admission is eligible. One query counts every delay, as a page shows them all."""
    tests, lengths = (
        ", ".join(sql) for sql in zip(*((d.eligible.sql, d.sql) for d in DELAYS.values()), strict=True)
    )
    rows = f"""(SELECT patient, unnest({list(DELAYS)}) AS delay, unnest([{tests}]) AS is_eligible,
        unnest([{lengths}]) AS length FROM admissions WHERE {audit.selection.sql}) WHERE is_eligible"""
    return audit.totals.distributions(rows, "delay", "length").get(delay.key)


def _spread(lengths: "Distribution") -> Spread:
    centiles = lengths.quantiles([0.5, 0.25, 0.75, 0.9])
    median, ninetieth = Estimate.of(centiles[:3] or None), round(centiles[3], 1) if centiles else None
    return Spread(int(lengths.counts.sum()), lengths.blanks, median, ninetieth)


def spread_by(audit: "Audit", delay: Delay, group: str) -> dict[Any, Spread]:
    """For each value of the SQL expression `group` that has eligible admissions."""
    rows = f"admissions WHERE {audit.selection.sql} AND {delay.eligible.sql}"
    return {value: _spread(own) for value, own in audit.totals.distributions(rows, group, delay.sql).items()}


def spread_of(audit: "Audit", delay: Delay) -> Spread:
    lengths = lengths_of(audit, delay)
    return _spread(lengths) if lengths else Spread(0, 0, Estimate(), None)


def spread_by_group(audit: "Audit", delay: Delay) -> dict[tuple[str, str], Spread]:
    """By grouping and group: night and day, route, sex and age."""
    spreads: dict[tuple[str, str], Spread] = {}
    for key in ("hours", "route", "sex", "age"):
        found = spread_by(audit, delay, GROUPINGS[key].sql)
        spreads |= {(key, code): found[code] for code in GROUPINGS[key].choices if code in found}
    return spreads
