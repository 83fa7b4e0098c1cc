"""Reads what an HL7 v2 ADT message says of a visit or stay (PV1, PV2) and its diagnoses (DG1)."""

from patients.exchange import fhir_terms
from patients.exchange.messages.clock import Moment, instant_at, posix_time
from patients.exchange.messages.message import DIAGNOSIS, PART, STAY, UPDATE, NotLoaded, Statement, Status
from patients.exchange.messages.vocabulary import Vocabulary, checked_id
from patients.exchange.readers.diagnoses import with_diagnosis
from patients.exchange.readers.hl7_segments import DELETED, Segment, version_of
from patients.records.encounters import ARRIVAL_ROUTE, ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import ADMISSION, CLINIC_VISIT, VISIT, Entry
from patients.records.errors import InvalidValue
from patients.records.times import time_entry

ADMIT, DISCHARGE, REGISTER, CANCEL_ADMISSION, CANCEL_DISCHARGE = "A01", "A03", "A04", "A11", "A13"
# Also a move between wards and its cancellation, a change between outpatient and inpatient, and an update.
EVENTS = (ADMIT, DISCHARGE, REGISTER, CANCEL_ADMISSION, CANCEL_DISCHARGE, "A02", "A12", "A06", "A07", "A08")
PERSON_EVENTS = ("A28", "A31")
# Events of one minute follow each other in this order.
_RANKS = {ADMIT: 0, REGISTER: 0, DISCHARGE: 2, CANCEL_DISCHARGE: 3, CANCEL_ADMISSION: 4}
_CLASSES = {"I": ADMISSION, "E": ADMISSION, "B": ADMISSION, "O": CLINIC_VISIT, "R": CLINIC_VISIT}
_TRANSFERS = ("4", "04")  # Of PV1-14, in the United States' billing codes, which table 0023 follows.


class Visit:
    def __init__(
        self,
        event: str,
        header: Segment,
        happened: Segment,
        pid: Segment,
        pv1: Segment,
        pv2: Segment,
        vocabulary: Vocabulary,
    ) -> None:
        self._event, self._pv1, self._pv2, self._vocabulary = event, pv1, pv2, vocabulary
        self._number = pv1.field(19) or pid.field(18)
        self._happened_at = happened.time(6) or happened.time(2) or header.time(7)
        self._key = f"visit/{self._number or pv1.time(44)[:16]}"
        recorded = posix_time(happened.time(2) or header.time(7), vocabulary.zone)
        sent_at = posix_time(header.time(7), vocabulary.zone)
        # Of two events with one stamp, the later in a stay's course counts as the later.
        rank = _RANKS.get(event, 1) / 1000
        self._outline = Statement(
            self._key, changed_at=recorded, sent_at=None if sent_at is None else sent_at + rank
        )

    def encounter(self) -> Statement:
        event, pv1 = self._event, self._pv1
        if pv1.field(2) in ("P", "N") or not pv1:
            raise NotLoaded("Not a visit", "Pre-admission" if pv1.field(2) == "P" else f"ADT^{event}")
        if self._key == "visit/" and event not in (ADMIT, REGISTER):
            raise NotLoaded("Neither PV1-19 nor PV1-44 says which visit it is", f"ADT^{event}")
        outline = self._outline._replace(
            key=f"visit/{self._happened_at[:16]}" if self._key == "visit/" else self._key
        )
        if event == CANCEL_ADMISSION:
            return outline._replace(status=Status.CANCELLED)
        is_opening = event in (ADMIT, REGISTER)
        began = self._vocabulary.moment(pv1.time(44) or (self._happened_at if is_opening else ""))
        usual = {
            ADMIT: ADMISSION,
            "A06": ADMISSION,
            DISCHARGE: ADMISSION,
            REGISTER: CLINIC_VISIT,
            "A07": CLINIC_VISIT,
        }
        kind = _CLASSES.get(pv1.field(2)[:1].upper(), usual.get(event))
        entries = []
        if kind == ADMISSION or (kind is not None and began.when.day is not None):
            entries.append(Entry(VISIT, *began.when, kind, source_id=checked_id(self._number)))
        entries += [*self._time(ARRIVED_AT, began), *self._route(), *self._discharge()]
        return outline._replace(
            entries=tuple(entry._replace(encounter=STAY) for entry in entries),
            scope=PART if is_opening else UPDATE,
            is_emergency=pv1.field(2) == "E",
        )

    def _time(self, variable: str, moment: Moment) -> list[Entry]:
        instant = instant_at(moment, self._vocabulary.zone)
        return [time_entry(variable, instant)] if instant else []

    def _answer(self, variable: str, answer: str | None) -> list[Entry]:
        return [self._vocabulary.entry(variable, answer, "")] if answer else []

    def _route(self) -> list[Entry]:
        if self._pv1.field(14) in (*_TRANSFERS, fhir_terms.TRANSFERRED_IN):
            return self._answer(ARRIVAL_ROUTE, "transfer")
        if self._pv2.raw(38) == DELETED:
            return [Entry(ARRIVAL_ROUTE).removal()]
        return self._answer(ARRIVAL_ROUTE, fhir_terms.ARRIVAL_MODES.get(self._pv2.field(38)))

    def _discharge(self) -> list[Entry]:
        pv1 = self._pv1
        if self._event == CANCEL_DISCHARGE or pv1.raw(45) == DELETED:
            return [Entry(DISCHARGED_AT).removal(), Entry(DISCHARGE_STATUS).removal()]
        left = pv1.time(45) or (self._happened_at if self._event == DISCHARGE else "")
        if not left and self._event == DISCHARGE:
            raise InvalidValue("The time of the discharge is missing from PV1-45.")
        code = pv1.field(36)
        status = fhir_terms.DISPOSITIONS.get(code.zfill(2) if code.isdecimal() else code.casefold())
        if not left:
            return []
        return [
            *self._time(DISCHARGED_AT, self._vocabulary.moment(left)),
            *self._answer(DISCHARGE_STATUS, status),
        ]

    def list_of_diagnoses(self, segments: list[Segment]) -> Statement:
        """Each message that has diagnoses has them all, so it withdraws those before."""
        version = version_of(segments)
        return self._outline._replace(key=f"{self._key}/diagnoses", version=version)

    def diagnosis(self, segment: Segment, segments: list[Segment]) -> Statement:
        codings = segment.codings(3, system=segment.field(2))
        coding, (concept, *_) = self._vocabulary.concepts(codings, DIAGNOSIS)
        if segment.field(21) == "D" or self._event == CANCEL_ADMISSION:
            raise NotLoaded("Cancelled or entered in error", str(coding))
        if segment.field(6) == "W" or self._pv1.field(2) == "P":
            raise NotLoaded("Not confirmed, or not done", str(coding))
        statement = self.list_of_diagnoses(segments)._replace(
            scope=PART, kind=DIAGNOSIS, code=coding.code, source_id=checked_id(self._number), within=self._key
        )
        # DG1-5 is when the diagnosis was made, which need not be when the illness began.
        recorded = self._vocabulary.moment(self._pv1.time(44) or segment.time(5) or self._happened_at)
        said = self._vocabulary.presence(coding, concept)
        return with_diagnosis(statement, said, Moment(), recorded, self._vocabulary.zone)
