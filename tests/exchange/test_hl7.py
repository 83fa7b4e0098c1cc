"""HL7 v2 messages, one at a time as a feed sends them, and in files."""

from itertools import permutations

import pytest
from django.db import transaction

from hospitals.gate import Gate
from patients.exchange.feeds.held_messages import note_of
from patients.exchange.feeds.parts import HL7, Outcome
from patients.exchange.readers.hl7v2 import read_message
from patients.models import Batch, Delivery, HeldMessage, Patient
from patients.records.merge import merge_patients, undo_merge
from patients.records.save import save_record
from patients.records.times import read_instant, time_entry
from patients.warehouse.erase import erase_patient
from tests.exchange.conftest import left_out, send, vocabulary_of
from tests.exchange.samples import PATIENT, bundle, observation, oru


def segment(name, **fields):
    """Fields are named by their number, as f3."""
    numbered = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(str(numbered.get(n, "")) for n in range(1, max(numbered) + 1))])


def message(kind, sent, *segments, number="007", mode="P", tail="", **person):
    pid = segment(
        "PID", **{"f3": f"{number}^^^^MR", "f5": "Varnek^Odile", "f7": "19540203", "f8": "F"} | person
    )
    return "\r".join([f"MSH|^~\\&|PAS||||{sent}||{kind}|c1|{mode}|2.5{tail}", pid, *segments])


def adt(event, sent, *more, person=None, **visit):
    pv1 = segment("PV1", **{"f2": "I", "f19": "A1"} | visit)
    return message(f"ADT^{event}", sent, segment("EVN", f2=sent), pv1, *more, **person or {})


def report(order, *results, status="F", sent="202205011200", taken="202205010800", **options):
    obx = [segment("OBX", f2="NM", f3=f"{c}^^LN", f5=value, f6="ng/L", f11=s) for c, value, s in results]
    return message(
        "ORU^R01", sent, segment("OBR", f3=order, f4="TROP", f7=taken, f25=status), *obx, **options
    )


def feed(desk, *messages):
    """Returns the last one's receipt."""
    return [send(desk.hospital, HL7, each.encode()) for each in messages][-1]


def in_every_order(desk, *messages):
    """The record after each order of arrival, with the first message repeated at the end."""
    for order in permutations(messages):
        with transaction.atomic():
            feed(desk, *order)
            assert feed(desk, order[0]).outcome == Outcome.UNCHANGED
            yield desk.records()["007"]
            transaction.set_rollback(True)


def course(record):
    return [(str(each.when), {e.variable: e.text[:16] for e in each.values}) for each in record.encounters]


ADMIT = adt("A01", "202211202315", segment("PV2", f38="A"), f44="202211202310")
DISCHARGE = adt("A03", "202211241405", segment("DG1", f3="I21.09^^I10", f6="F"), f36="01", f45="202211241400")
ARRIVAL = {"arrived_at": "2022-11-20T23:10", "arrival_route": "ambulance"}
TROPONIN_T, TROPONIN_I = "67151-1", "89579-7"


def test_admit_update_and_discharge_make_one_admission_in_any_order(desk):
    update = adt("A08", "202211210900", f44="202211210005")
    left = {"discharged_at": "2022-11-24T14:00", "discharge_status": "home", "heart_attack": "stemi"}
    for record in in_every_order(desk, ADMIT, update, DISCHARGE):
        assert course(record) == [("21 Nov 2022", ARRIVAL | left | {"arrived_at": "2022-11-21T00:05"})]
        assert record.admissions[0].number == "A1"


def test_a_cancelled_discharge_reopens_the_stay_and_takes_back_its_death(desk):
    died = adt(
        "A03", "202211241405", f36="20", f45="202211241400", person={"f29": "202211241400", "f30": "Y"}
    )
    for record in in_every_order(desk, ADMIT, died):
        assert (str(record.death), record.fatal_admission.number) == ("24 Nov 2022", "A1")
    for record in in_every_order(desk, ADMIT, died, adt("A13", "202211241500", person={"f30": "N"})):
        assert (course(record), record.death) == ([("20 Nov 2022", ARRIVAL)], None)
        assert record.admissions[0].is_open


def test_a_cancelled_admission_goes_with_its_diagnosis_and_no_update_revives_it(desk):
    admit = f"{ADMIT}\r{segment('DG1', f3='I21.4^^I10', f6='A')}"
    for record in in_every_order(desk, admit, adt("A11", "202211202330"), adt("A08", "202211210900")):
        assert course(record) == []


def test_a_feed_leaves_what_a_doctor_entered(desk):
    feed(desk, ADMIT)
    stored = desk.records()["007"].admissions[0].last("arrived_at")
    door = time_entry("arrived_at", read_instant("2022-11-20 22:55", "UTC")).replacing(stored)
    save_record(Gate.operator(), Patient.objects.get(), [door])
    receipt = feed(desk, adt("A08", "202211210900", f44="202211210005"))
    assert course(desk.records()["007"]) == [("20 Nov 2022", ARRIVAL | {"arrived_at": "2022-11-20T22:55"})]
    assert receipt.outcome == Outcome.UNCHANGED


def test_a_refused_message_stores_nothing(desk):
    assert (
        "cannot be before"
        in feed(desk, adt("A03", "202211241405", f44="202211241500", f45="202211241400")).text
    )
    assert not Patient.objects.exists() and not Delivery.objects.exists()
    feed(desk, ADMIT)
    feed(desk, adt("A08", "202211250900", person={"f5": "Quillet^Tomas", "f7": "19801212", "f8": "M"}))
    assert note_of(HeldMessage.objects.get()).stored_number == "007"


def test_a_complete_report_replaces_all_that_its_order_said(desk):
    first = report("L1", (TROPONIN_T, 50, "F"))
    second = report("L1", (TROPONIN_I, 60, "C"), status="C", sent="202205011300", taken="202205010815")
    early = report("L1", (TROPONIN_T, 40, "P"), status="P", sent="202205011100")
    for record in in_every_order(desk, early, first, second):
        assert [(e.variable, e.value, e.time) for e in record.observations] == [
            ("hs_troponin_i", 60, "08:15")
        ]
    feed(desk, first, report("L1", status="X", sent="202205011400"))
    assert not desk.records()["007"].observations


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_one_troponin_by_two_ways_and_its_correction_under_a_new_number_are_one_result(desk, order):
    by_fhir = observation(code=TROPONIN_T, valueQuantity={"value": 0.05, "unit": "ng/mL"})
    files = [
        bundle(PATIENT, by_fhir),
        report("L1", (TROPONIN_T, 50, "F")),
        report("L2", (TROPONIN_T, 65, "C"), status="C"),
    ]
    for count, place in enumerate(order, 1):
        desk.load(files[place])
        assert desk.values("007", "hs_troponin_t") == [65 if 2 in order[:count] else 50]


def test_a_result_can_be_corrected_after_its_patient_was_merged(desk):
    feed(
        desk,
        report("L1", (TROPONIN_T, 50, "F")),
        report("L9", number="008", f5="Quillet^Odile", f7="19550101"),
    )
    kept, other = (Patient.objects.get(record_number=number).pk for number in ("008", "007"))
    merge_patients(Gate.operator(), kept, other)
    feed(desk, report("L1", (TROPONIN_I, 60, "C"), status="C"))
    assert [(e.variable, e.value) for e in desk.records()["008"].observations] == [("hs_troponin_i", 60)]
    assert desk.records()["008"].text("family_name") == "Quillet"


def test_an_erased_patient_is_in_no_log_not_even_that_of_a_record_once_merged(desk):
    feed(desk, report("L1"), report("L9", number="008", f5="Quillet^Tomas", f7="19550101"))
    kept, other = (Patient.objects.get(record_number=number).pk for number in ("008", "007"))
    merge_patients(Gate.operator(), kept, other)
    undo_merge(Gate.operator(), Batch.objects.get(kind="merge"))
    erase_patient(Gate.operator(), other)
    (logged,) = Delivery.objects.values_list("statements", flat=True)
    assert "Quillet" in logged and "Varnek" not in logged


@pytest.mark.parametrize("value", ["12~450", "12 450", "12^450", "1,250"])
def test_a_number_in_pieces_is_refused(desk, value):
    assert desk.refusal(report("L1", (TROPONIN_T, value, "F")))["row"] == 4


def test_a_training_message_is_left_out(desk):
    loaded = desk.load(report("L1", (TROPONIN_T, 50, "F"), mode="T"))
    assert (desk.records(), left_out(loaded, "A training or debugging message")) == ({}, {"ORU": 1})


def test_a_message_is_read_in_the_character_set_that_it_states(desk):
    content = report("L1", f5="Wałęsa^Łucja", tail="||||||8859/2").encode("iso8859-2")
    desk.load(content)
    assert desk.records()["007"].text("family_name") == "Wałęsa"
    assert read_message(content, vocabulary_of(desk.hospital)).items[0].person.details[0].text == "Wałęsa"


def test_a_time_without_a_zone_is_in_that_of_the_message(desk):
    desk.hospital.time_zone = "Europe/Warsaw"
    desk.hospital.save()
    feed(desk, report("L1", (TROPONIN_T, 50, "F"), sent="202205020100+0000", taken="202205012330"))
    assert [(str(e.when), e.time) for e in desk.records()["007"].observations] == [("2 May 2022", "01:30")]


def test_a_number_counts_with_its_issuer(desk):
    desk.load(report("L1", f3="555^^^OURS^MR"))
    desk.load(report("L2", f3="555^^^OTHER^MR~9001^^^OURS^MR", f5="Varnek^Raj", f7="19800101", f8="M"))
    assert {number: record.sex for number, record in desk.records().items()} == {
        "555": "female",
        "9001": "male",
    }


def test_two_people_under_one_number_in_a_file_are_refused(desk):
    other = report("L2", f5="Quillet^Tomas", f7="19800101", f8="M")
    assert "somebody else" in desk.refusal(oru((4.2, "F", "")) + "\r" + other)["message"]


def test_a_flag_for_off_the_scale_is_a_comparator_and_a_control_is_no_result(desk):
    feed(desk, report("L1", (TROPONIN_T, 5, "F")).replace("ng/L||", "ng/L||<"))
    feed(desk, report("L2", (TROPONIN_I, 9, "F")) + "\r" + segment("SPM", f11="Q"))
    assert [(e.comparator, e.value) for e in desk.records()["007"].observations] == [("<", 5)]
