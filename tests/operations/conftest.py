import shutil

import pytest

from tests.operations.installation import Installation


@pytest.fixture(scope="session")
def _staffed(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("staffed"))
    installation.token = installation.run("inside:add_staff")
    return installation


@pytest.fixture
def embedded(_staffed, tmp_path):
    """With a hospital, its doctor and a document."""
    home = shutil.copytree(_staffed.home, tmp_path / "embedded")
    return Installation(home, _staffed.token, CARDIOMINE_JOB_SILENCE_SECONDS="6")


@pytest.fixture
def production(postgres, tmp_path):
    """The same on PostgreSQL."""
    settings = {"DATABASE_URL": postgres.new_database(), "CARDIOMINE_JOB_SILENCE_SECONDS": "6"}
    installation = Installation(tmp_path / "production", **settings)
    installation.token = installation.run("inside:add_staff")
    return installation
