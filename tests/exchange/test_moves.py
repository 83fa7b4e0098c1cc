"""What a sender moves to another patient leaves the first, and an id that is only reused moves nothing."""

import pytest

from hospitals.gate import Gate
from patients.records.undo_import import undo_import
from tests.exchange.samples import PATIENT, bundle, condition, observation, oru

OTHER = PATIENT | {"id": "p2", "identifier": [{"value": "008"}], "gender": "male"}
FIRST = {"meta": {"versionId": "1"}}
MOVED = {"meta": {"versionId": "2"}, "subject": {"reference": "Patient/p2"}}


def held(desk, variable="potassium"):
    return [desk.values(number, variable) for number in ("007", "008")]


def test_a_moved_heart_attack_leaves_the_first_patient_until_the_move_is_undone(desk):
    attack = condition("401303003", "2022-05-01", id="c1")
    desk.load(bundle(PATIENT, OTHER, attack | FIRST))
    preview = desk.send(bundle(attack | MOVED), dry_run=True)
    assert [(each["record_number"], each["after"]) for each in preview["changes"]] == [("007", "removed")]
    assert sum(preview["rows"].values()) == 1
    desk.load(bundle(attack | MOVED))
    assert held(desk, "heart_attack") == [[], ["stemi"]]
    undo_import(Gate.operator(), desk.transfer.batch, lambda share: None)
    assert held(desk, "heart_attack") == [["stemi"], []]


def test_old_versions_that_come_again_do_not_reverse_a_move(desk):
    first, moved = observation(**FIRST), observation(**MOVED)
    desk.load(bundle(PATIENT, OTHER, moved, first))
    assert held(desk) == [[], [4.2]]
    desk.load(bundle(first))
    assert held(desk) == [[], [4.2]]
    desk.load(bundle(observation(meta={"versionId": "3"})))
    desk.load(bundle(moved))
    assert held(desk) == [[4.2], []]


@pytest.mark.parametrize(
    "other",
    [MOVED | FIRST, MOVED | {"effectiveDateTime": "2022-05-01T09:00:00+02:00"}],
    ids=["first", "time"],
)
def test_an_id_that_is_only_reused_takes_nothing_from_anybody(desk, other):
    desk.load(bundle(PATIENT, OTHER, observation(**FIRST)))
    desk.load(bundle(observation(5.0, **other)))
    assert held(desk) == [[4.2], [5.0]]


def test_an_order_that_is_corrected_to_another_patient_leaves_the_first(desk):
    desk.load(oru((4.2, "F", "")))
    desk.load(oru((4.2, "C", "")).replace("99^^^^PI~007", "008").replace("Pat||1954", "Kim||1961"))
    assert held(desk) == [[], [4.2]]


def test_a_move_reaches_no_other_hospital(desk, other_desk):
    desk.load(bundle(PATIENT, observation(**FIRST)))
    other_desk.load(bundle(PATIENT, OTHER, observation(**MOVED)))
    assert desk.values("007", "potassium") == [4.2]
