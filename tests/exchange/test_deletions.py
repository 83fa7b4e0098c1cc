"""A DELETE in a FHIR bundle withdraws what was imported under that id."""

import json

import pytest

from hospitals.gate import Gate
from patients.exchange.readers.fhir_deletions import NEVER_SENT
from patients.records.undo_import import undo_import
from tests.exchange.conftest import left_out
from tests.exchange.samples import PATIENT, bundle, observation

DELETE = {"request": {"method": "DELETE", "url": "Observation/o1"}}
IN_HISTORY = DELETE | {"response": {"status": "204"}}
SENT = {"resource": observation()}


def entries(*some):
    return json.dumps({"resourceType": "Bundle", "entry": some})


def version(number):
    return observation(number, identifier=[{"value": "S-1"}], meta={"versionId": str(number)})


def test_a_deletion_lasts_until_it_is_undone_or_a_later_version_comes(desk, other_desk):
    desk.load(bundle(PATIENT, version(3), observation(5.5, id="o12", effectiveDateTime="2022-06-01")))
    assert left_out(other_desk.send(entries(DELETE)), NEVER_SENT) == {"Observation": 1}
    assert desk.load(entries(DELETE))["rows"]["updated"] == 1
    assert desk.values("007", "potassium") == [5.5]
    undo_import(Gate.operator(), desk.transfer.batch, lambda share: None)
    assert desk.values("007", "potassium") == [3, 5.5]
    for file, values in [
        (entries(DELETE), [5.5]),
        (bundle(version(3)), [5.5]),
        (bundle(version(5)), [5, 5.5]),
        (entries(DELETE), [5.5]),
    ]:
        desk.load(file)
        assert desk.values("007", "potassium") == values


@pytest.mark.parametrize(
    ("order", "values"),
    [((SENT, DELETE), []), ((DELETE, SENT), [4.2]), ((IN_HISTORY, SENT), []), ((SENT, IN_HISTORY), [4.2])],
)
def test_a_file_may_delete_what_it_sends(desk, order, values):
    desk.load(entries({"resource": PATIENT}, *order))
    assert desk.values("007", "potassium") == values


def test_an_id_that_two_patients_have_deletes_nothing(desk):
    other = PATIENT | {"id": "p2", "identifier": [{"value": "008"}], "gender": "male"}
    desk.load(bundle(PATIENT, other, observation(), observation(5, subject={"reference": "Patient/p2"})))
    assert "several patients" in desk.refusal(entries(DELETE))["message"]
