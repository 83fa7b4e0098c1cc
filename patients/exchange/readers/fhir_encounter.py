"""Reads a FHIR Encounter as a clinic visit, or as an admission with its times, route and destination."""

from patients.exchange import fhir_terms
from patients.exchange.messages.clock import instant_at
from patients.exchange.messages.message import STAY, NotLoaded, Statement
from patients.exchange.messages.vocabulary import Vocabulary, checked_id
from patients.exchange.readers.fhir_clinical import exported_moment
from patients.exchange.readers.fhir_elements import codes_in, own_extensions, text
from patients.exchange.readers.fhir_stream import Json
from patients.records.encounters import ARRIVAL_ROUTE, ARRIVED_AT, DISCHARGE_STATUS, DISCHARGED_AT
from patients.records.entries import ADMISSION, CLINIC_VISIT, FOLLOW_UP_CONTACT, VISIT, Entry
from patients.records.errors import InvalidValue
from patients.records.times import time_entry

_DEATH_CERTIFICATION = "308646001"
_INPATIENT, _EMERGENCY = {"imp", "acute", "nonac", "obsenc", "inpatient"}, {"emer", "emergency"}
_KINDS = {"visit": CLINIC_VISIT, ADMISSION: ADMISSION, FOLLOW_UP_CONTACT: FOLLOW_UP_CONTACT}


def read_encounter(body: Json, statement: Statement, vocabulary: Vocabulary) -> Statement:
    start, end = text(body, "period", "start"), text(body, "period", "end")
    if (extra := own_extensions(body)) and (fhir_terms.ENCOUNTER_KIND in extra or not start):
        return _exported(body, extra, statement, vocabulary)
    if any(_DEATH_CERTIFICATION in codes_in(kind) for kind in body.get("type", [])):
        raise NotLoaded("Not a visit", "Death certification")
    if body.get("partOf"):
        raise NotLoaded("Part of another encounter", "Encounter")
    stated = body.get("class")
    kind = (stated if isinstance(stated, str) else text(stated, "code")).casefold()
    if kind == "prenc":
        raise NotLoaded("Not a visit", "Pre-admission")
    began = vocabulary.moment(start or end)
    if began.when.day is None:
        raise NotLoaded("No date", "Encounter")
    statement = statement._replace(as_written=began.as_written, is_emergency=kind in _EMERGENCY)
    if kind not in _INPATIENT | _EMERGENCY:
        return statement._replace(entries=(Entry(VISIT, *began.when, encounter=STAY),))

    identifiers = sorted(body.get("identifier", []), key=lambda each: "VN" not in codes_in(each.get("type")))
    number = checked_id(text(identifiers, 0, "value") or text(body, "id"))
    entries = [Entry(VISIT, *began.when, ADMISSION, source_id=number)]
    for variable, moment in ((ARRIVED_AT, start), (DISCHARGED_AT, end)):
        if instant := instant_at(vocabulary.moment(moment), vocabulary.zone):
            entries.append(time_entry(variable, instant))
    if text(body, "status") == "finished" and not end:
        entries.append(time_entry(DISCHARGED_AT, None))
    stay = body.get("hospitalization", {})
    answers = {
        ARRIVAL_ROUTE: _route(body, stay),
        DISCHARGE_STATUS: _first(fhir_terms.DISPOSITIONS, codes_in(stay.get("dischargeDisposition"))),
    }
    if text(body, "status") not in ("finished", "unknown", "") and not end:
        answers[DISCHARGE_STATUS] = ""  # It is where the patient is expected to go.
    entries += [vocabulary.entry(key, answer, "") for key, answer in answers.items() if answer]
    return statement._replace(entries=tuple(entry._replace(encounter=STAY) for entry in entries))


def _route(body: Json, stay: Json) -> str:
    if fhir_terms.TRANSFERRED_IN in codes_in(stay.get("admitSource")):
        return "transfer"
    extensions = (
        each for each in body.get("extension", []) if text(each, "url") == fhir_terms.MODE_OF_ARRIVAL
    )
    return _first(fhir_terms.ARRIVAL_MODES, {text(each, "valueCoding", "code") for each in extensions})


def _first(answers: dict[str, str], stated: set[str]) -> str:
    return next((answer for code, answer in answers.items() if code in stated), "")


def _exported(body: Json, extra: dict[str, str], statement: Statement, vocabulary: Vocabulary) -> Statement:
    """An export's times and answers come as observations of their own."""
    kind = extra.get(fhir_terms.ENCOUNTER_KIND, "visit")
    if kind not in _KINDS:
        raise InvalidValue(f'"{kind[:60]}" is not a kind of encounter. Use one of: {", ".join(_KINDS)}.')
    when = exported_moment(extra, text(body, "period", "start"), vocabulary).when
    number = checked_id(text(body, "identifier", 0, "value"))
    label = STAY if fhir_terms.ENCOUNTER_KIND in extra else ""
    header = Entry(VISIT, *when, _KINDS[kind], source_id=number, encounter=label)
    return statement._replace(entries=(header,), is_exported=True)
