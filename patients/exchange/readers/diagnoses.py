"""What a diagnosis says, given what is known of its onset. For FHIR's Condition and HL7's DG1."""

from patients.exchange.messages.clock import Moment, instant_at
from patients.exchange.messages.message import NotLoaded, Statement
from patients.exchange.messages.vocabulary import dated
from patients.models.variable import YES
from patients.records.dates import ESTIMATED
from patients.records.encounters import ONSET_AT
from patients.records.entries import ATTACK_TYPES, HEART_ATTACK, Entry
from patients.records.times import time_entry

PREVIOUS_MI = "previous_mi"
# Once true, these stay true, even when the episode has resolved.
EVENTS = (HEART_ATTACK, PREVIOUS_MI, "previous_pci", "previous_cabg", "stroke")


def with_diagnosis(
    statement: Statement, said: Entry, onset: Moment, recorded: Moment, zone: str, *, is_current: bool = True
) -> Statement:
    """The day on which a heart attack was recorded is never its onset.

    Without an onset it is an earlier heart attack, unless it is the current diagnosis of an admission.
    """
    known = onset if onset.when.day is not None else recorded
    if said.variable != HEART_ATTACK or said.text not in ATTACK_TYPES:
        if known.when.day is None:
            raise NotLoaded("No date", statement.code)
        return statement._replace(
            entries=(dated(said, known, statement.source_id),), as_written=known.as_written
        )
    if onset.when.day is None:
        if recorded.when.day is None:
            raise NotLoaded("No date", statement.code)
        earlier = dated(Entry(PREVIOUS_MI, text=YES), recorded, statement.source_id)
        return statement._replace(entries=(earlier,), in_stay=(said,) * is_current, may_echo_attack=True)
    in_stay = [] if onset.when.basis == ESTIMATED else [dated(said, onset, "")]
    if in_stay and (began := instant_at(onset, zone)):
        in_stay.append(time_entry(ONSET_AT, began))
    attack = dated(said, onset, statement.source_id)
    return statement._replace(entries=(attack,), in_stay=tuple(in_stay), as_written=onset.as_written)
