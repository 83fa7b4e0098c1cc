"""What becomes of a feed's messages: enrolment, order, merges, doubts, unknown codes and erasure."""

from datetime import datetime, timedelta
from itertools import permutations

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from accounts.models import Letter
from benchmarks.site.traffic import message
from core.errors import NotFound, UserError
from hospitals.gate import Gate
from hospitals.models import AuditEvent
from hospitals.suspension import restore_hospital, suspend_hospital
from jobs.models import Job
from patients.exchange.feeds import access, waiting
from patients.exchange.feeds.health import watch_feeds
from patients.exchange.feeds.intake import Intake
from patients.exchange.feeds.parts import HL7
from patients.exchange.messages.moves import revisions_under
from patients.models import Batch, Feed, HeldCode, HeldMessage, HeldNumber, Ledger, Patient, Reminder
from patients.records.entries import RECORD_NUMBER, Entry
from patients.records.history import revert
from patients.records.save import register_patient, save_record
from patients.warehouse.erase import erase_patient
from tests.feeds import samples
from tests.feeds.conftest import all_rows
from tests.feeds.samples import ADMITTED, HIP, adt, merge, oru, pid

BEA = pid("008", "Tarnwick^Bea", "19600101")
LOCAL = "TNT^Troponin, local^L"


def questions(ward):
    return waiting.open_questions(
        ward.doctor, ward.feed, list(waiting.question_groups(ward.doctor, ward.feed))
    )


@pytest.mark.parametrize("is_together", [False, True])
@pytest.mark.parametrize("others", ["refuse", "hold"])
def test_every_order_and_a_repeat_give_the_same_stay(ward, is_together, others):
    ward.for_others(others)
    for order in permutations([adt(), oru(), adt("A03", "", hours=50)]):
        with transaction.atomic():
            if is_together:
                ward.intake.take(HL7, [*order, order[0]])
            else:  # The sender sends again what was not acknowledged, and nothing else.
                ward.send(*[each for each in order if ward.send(each) == ["NOT_ENROLLED"]])
            versions = Batch.objects.count()
            assert ward.send(*order) == ["UNCHANGED"] * 3
            (stay,) = ward.record().admissions
            assert (ward.values(), stay.is_open, ward.held()) == ([840], False, [])
            assert Batch.objects.count() == versions
            transaction.set_rollback(True)


def test_a_discharge_on_the_day_of_arrival_takes_the_patient_off_the_ward(ward, monkeypatch):
    monkeypatch.setattr(samples, "ADMITTED", datetime.now().replace(hour=9) - timedelta(2))
    in_hospital = Reminder.objects.filter(kind=Reminder.Kind.IN_HOSPITAL)
    ward.send(adt())
    assert in_hospital.exists()
    ward.send(adt("A03", hours=5))
    assert not in_hospital.exists()


def test_cancellations_and_a_death_reach_the_record(ward):
    ward.send(adt(), adt("A03", hours=50), adt("A13", hours=51))
    assert ward.record().admissions[0].is_open
    ward.send(adt("A11", hours=52))
    assert not ward.record().admissions
    ward.send(adt("A08", "", 60, pid(more="|" * 21 + "20240306|Y")))
    assert str(ward.record().death.date) == "2024-03-06"


@pytest.mark.parametrize(
    ("enrol", "diagnosis", "outcome"),
    [
        ("cardiac", "I21.4^^I10", "STORED"),
        ("cardiac", "I20.0^Unstable angina^I10", "STORED"),
        ("cardiac", "88805009^^SCT", "STORED"),
        ("cardiac", "I25.2^Old infarction^I10", "NOT_ENROLLED"),
        ("cardiac", "I10^Hypertension^I10", "NOT_ENROLLED"),
        ("known", "I21.4^^I10", "NOT_ENROLLED"),
        ("all", HIP, "STORED"),
    ],
)
def test_who_is_enrolled(ward, enrol, diagnosis, outcome):
    ward.enrols(enrol)
    assert ward.send(adt(diagnosis=diagnosis)) == [outcome]
    assert Patient.objects.exists() == (outcome == "STORED")
    assert ward.held() == []


@pytest.mark.parametrize(("others", "outcome"), [(None, "NOT_ENROLLED"), ("drop", "DROPPED")])
def test_no_row_is_added_for_a_person_who_is_not_enrolled(ward, others, outcome):
    if others:
        ward.for_others(others)
    before = {model: model._base_manager.count() for model in apps.get_models() if model is not Ledger}
    assert ward.send(adt(diagnosis=HIP), oru(), oru(code=LOCAL), merge("008")) == [outcome] * 4
    assert {model: model._base_manager.count() for model in before} == before
    assert not any(text in all_rows() for text in ("Quillet", "19510314"))


def test_a_held_person_is_never_in_the_clear_and_is_gone_after_two_days(ward):
    ward.for_others("hold")
    person = pid("ZX-4471")
    ward.send(adt(diagnosis=HIP, person=person), oru(person=person), oru(person=person))
    assert ward.held() == ["early"] * 2
    assert not any(text in all_rows() for text in ("Quillet", "ZX-4471", "19510314"))
    HeldMessage.objects.update(received_at=F("received_at") - timedelta(hours=49))
    watch_feeds.run_here("Watch")
    assert not HeldMessage.objects.exists()
    assert not HeldNumber.objects.exists()


def test_an_admission_on_one_feed_releases_the_results_of_another_by_that_feeds_codes(ward):
    ward.for_others("hold")
    waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t")
    assert ward.send(oru(code=LOCAL)) == ["EARLY"]
    Intake(access.create_feed(ward.admin, ward.hospital, "Patient office")).take(HL7, [adt()])
    assert ward.values() == [840]
    changes = AuditEvent.objects.filter(patient_id=ward.patient().pk)
    assert {event.who for event in changes} == {"Feed: Laboratory", "Feed: Patient office"}


def test_early_results_follow_a_patient_who_is_registered_by_hand(ward, run_jobs):
    ward.for_others("hold")
    ward.send(oru())
    register_patient(ward.doctor, ward.hospital, [Entry(RECORD_NUMBER, text="007")])
    watch_feeds.run_here("Watch")
    run_jobs()
    assert (ward.values(), ward.held()) == ([840], [])


def test_a_refused_message_stores_nothing_of_any_of_its_patients_and_spares_its_neighbours(ward):
    ward.send(adt(), adt(person=BEA, visit="V2"))
    before_birth = oru(person=BEA).decode().replace("20240304", "19500304").split("\r")[1:-1]
    refused, stored = ward.intake.take(HL7, [oru(more=before_birth), oru(55, hours=2)])
    assert (refused.outcome.name, stored.outcome.name) == ("REFUSED", "STORED")
    assert "birth" in refused.text
    assert (ward.values(), ward.values("008")) == ([55], [])
    ward.feed.refresh_from_db()
    assert (ward.feed.received, ward.feed.refused) == (4, 1)


def test_reverting_one_patients_message_leaves_the_others_of_its_batch(ward):
    ward.send(adt(), adt(person=BEA, visit="V2"))
    ward.intake.take(HL7, [oru(), oru(55, person=BEA)])
    revert(ward.doctor, ward.patient().pk, Batch.objects.latest("number").number)
    assert (ward.values(), ward.values("008")) == ([], [55])


def test_a_merge_joins_two_records_whenever_it_comes(ward):
    unknown = pid("TEMP1", "Unknown^Woman", "19500101")
    for order in permutations([adt(person=unknown), oru(55, 2, unknown), merge("TEMP1")]):
        with transaction.atomic():
            ward.send(*order, *order, *order)
            assert [each.record_number for each in Patient.objects.visible_to(ward.doctor)] == ["007"]
            assert (ward.values(), len(ward.record().admissions), ward.held()) == ([55], 1, [])
            assert ward.patient().family_name == "Quillet"
            transaction.set_rollback(True)


def test_a_repeat_does_not_merge_again_what_a_doctor_has_parted(ward):
    ward.send(adt(), adt(person=BEA, visit="V2"), merge("008"))
    assert ward.patient("008").state == "merged"
    revert(ward.doctor, ward.patient().pk, Batch.objects.get(kind="merge").number)
    assert ward.send(merge("008")) == ["UNCHANGED"]
    assert ward.patient("008").state == "active"


def test_a_merge_without_its_prior_number_is_refused(ward):
    (receipt,) = ward.intake.take(HL7, [message("ADT^A40", "M", ADMITTED, pid())])
    assert "MRG-1" in receipt.text


def test_a_doubt_waits_for_a_clinician_and_one_answer_settles_its_messages(ward):
    ward.send(adt())
    assert ward.send(oru(person=pid("900")), oru(55, 2, pid("900")), oru(55, 2, pid("900"))) == ["HELD"] * 3
    (asked,) = questions(ward)
    assert (asked.messages, asked.question.stored_number, ward.values()) == (2, "007", [])
    with pytest.raises(NotFound):
        waiting.settle(ward.admin, ward.feed.pk, asked.id, "same")
    assert waiting.settle(ward.doctor, ward.feed.pk, asked.id, "same") == "Messages taken into the record: 2."
    assert ward.send(oru(60, 3, pid("900"))) == ["STORED"]
    assert (ward.values(), ward.held()) == ([55, 60, 840], [])


def test_an_answer_is_not_for_somebody_else_under_the_same_number(ward):
    ward.send(adt(), oru(person=pid(name="Tarnwick^Bea", born="19600101")))
    ward.send(oru(55, 2, pid(name="Orme^Cy", born="19700202")))
    first, second = questions(ward)
    with pytest.raises(UserError, match="does not answer"):
        waiting.settle(ward.doctor, ward.feed.pk, first.id, "new")
    waiting.settle(ward.doctor, ward.feed.pk, first.id, "discard")
    assert (questions(ward), ward.values()) == ([second], [])


def test_an_unknown_code_is_mapped_once_and_its_messages_are_replayed(ward, run_jobs):
    pulse = ["OBX|2|NM|8867-4^Pulse^LN||72|/min|||||F"]
    local = oru(code=LOCAL, more=pulse), oru(55, 2, code=LOCAL), oru(3, 3, code="ZZ^Other^L")
    assert ward.send(adt(), *local) == ["STORED", *["UNMAPPED"] * 3]
    assert (ward.values(), ward.values(variable="heart_rate")) == ([], [72])
    assert [(row["code"], row["messages"]) for row in waiting.unknown_codes(ward.feed)] == [
        ("TNT", 2),
        ("ZZ", 1),
    ]
    with pytest.raises(UserError, match="has no unit"):
        waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t", "kg")
    assert waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t") == 2
    waiting.map_code(ward.doctor, ward.feed.pk, "ZZ", "ignore")
    assert list(Job.objects.values_list("parameters", flat=True)) == [{"feed_id": ward.feed.pk}]
    run_jobs()
    ward.send(oru(60, 4, code=LOCAL))
    assert (ward.values(), ward.values(variable="heart_rate"), ward.held()) == ([55, 60, 840], [72], [])


def test_a_replay_that_is_refused_waits_until_the_mapping_is_put_right(ward, run_jobs):
    ward.send(adt(), oru(code=LOCAL))
    waiting.map_code(ward.admin, ward.feed.pk, "TNT", "weight")
    run_jobs()
    (refused,) = questions(ward)
    assert not refused.is_doubt
    waiting.map_code(ward.admin, ward.feed.pk, "TNT", "hs_troponin_t")
    waiting.settle(ward.doctor, ward.feed.pk, refused.id, "retry")
    assert (ward.values(), ward.held()) == ([840], [])


def test_erasure_takes_the_patients_held_messages_and_nobody_elses(ward):
    bea_too = oru(code=LOCAL, person=BEA).decode().split("\r")[1:-1]
    ward.send(adt(), adt(person=BEA, visit="V2"), oru(code=LOCAL, more=bea_too), oru(55, 2, pid("900")))
    assert ward.held() == ["code", "code", "doubt"]
    save_record(ward.doctor, ward.patient(), [Entry(RECORD_NUMBER, text="R-7")])
    erase_patient(ward.doctor, ward.patient("R-7").pk)
    (left,) = HeldMessage.objects.all()
    assert b"Tarnwick" in left.content
    assert b"Quillet" not in left.content
    assert HeldCode.objects.count() == HeldNumber.objects.count() == 1


def test_a_running_feed_stops_with_its_hospital_and_for_good_when_it_is_revoked(ward, cast):
    ward.send(adt(), oru(code=LOCAL, hours=5))
    suspend_hospital(Gate(cast.site_admin), ward.hospital)
    with pytest.raises(access.FeedStopped, match="suspended"):
        ward.send(oru())
    assert ward.values() == []
    restore_hospital(Gate(cast.site_admin), ward.hospital)
    ward.send(oru())
    assert access.revoke_feed(ward.admin, ward.feed.pk) == 1
    with pytest.raises(access.FeedStopped, match="revoked"):
        ward.send(oru(55, 2))
    assert (ward.values(), ward.held()) == ([840], [])


def test_each_silence_is_reported_once_to_the_hospitals_admins(ward, settings):
    settings.SENDS_MAIL = True
    ward.send(adt())
    watch_feeds.run_here("Watch")
    assert not Letter.objects.exists()
    Feed.objects.update(last_message_at=timezone.now() - timedelta(hours=60))
    for _ in range(2):
        watch_feeds.run_here("Watch")
    assert [(each.to, "silent" in each.subject) for each in Letter.objects.all()] == [
        ("hospital_admin@example.org", True)
    ]
    now = timezone.now()
    Feed.objects.update(
        silence_reported_at=now - timedelta(hours=30), last_message_at=now - timedelta(hours=25)
    )
    watch_feeds.run_here("Watch")
    assert Letter.objects.count() == 2


@pytest.mark.parametrize(("version", "left"), [("2", []), ("1", [840])])
def test_what_is_moved_to_another_patient_leaves_the_first_however_old(ward, version, left):
    ward.enrols("all")
    numbers = [{"value": "account"}, {"type": {"coding": [{"code": "VN"}]}, "value": "V1"}]
    sent = [samples.observation(), samples.encounter() | {"identifier": numbers}]
    people = [samples.patient(), samples.patient("009", "Orme", "1960-01-02")]
    ward.post(samples.bundle(*people, *(each | {"meta": {"versionId": "1"}} for each in sent)))
    moved = {"meta": {"versionId": version}, "subject": {"reference": "Patient/p009"}}
    ward.post(samples.bundle(*(each | moved for each in sent)))
    assert (ward.values(), ward.values("009")) == (left, [840])
    assert (len(ward.record().visits), len(ward.record("009").visits)) == (len(left), 1)
    if connection.vendor == "sqlite":  # Doctors wait for the hospital's lock meanwhile.
        assert "revision_sent_ids" in revisions_under(["V1", "V2"]).explain()
