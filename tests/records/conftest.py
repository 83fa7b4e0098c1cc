import pytest

from tests.fixtures.records import add_patient
from tests.records.ward import ARRIVED, Ward
from tests.records.ways_in import ByApi, ByForm


@pytest.fixture
def doctor(cast, client_of):
    return client_of(cast.doctor)


@pytest.fixture
def api(doctor):
    return ByApi(doctor)


@pytest.fixture(params=[ByForm, ByApi])
def way(request, doctor):
    return request.param(doctor)


@pytest.fixture
def empty_ward(cast, doctor):
    cast.hospital.time_zone = "Europe/London"
    cast.hospital.save()
    earlier = {"2024-03-01": {"creatinine": "0.9 mg/dL", "beta_blocker": "yes"}}
    return Ward(doctor, add_patient(cast.hospital, visits=earlier, sex="female", birth_date="1951-03-14"))


@pytest.fixture
def ward(empty_ward):
    empty_ward.save("new", heart_attack="stemi", arrived_at=ARRIVED, call_at="2231", creatinine="1.5")
    return empty_ward
