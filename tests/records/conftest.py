import pytest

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
