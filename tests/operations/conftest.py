import os
import shutil

import pytest

from tests.operations.installation import Installation

IS_ON_POSTGRES = bool(os.environ.get("DATABASE_URL"))
# These start servers of their own, so a second run of the suite would only repeat them.
collect_ignore = ["test_debian_install.py", "test_outages.py", "test_settings.py"] if IS_ON_POSTGRES else []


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


@pytest.fixture
def site(request):
    """The one with the kind of database that the suite runs on."""
    return request.getfixturevalue("production" if IS_ON_POSTGRES else "embedded")


@pytest.fixture
def new_installation(request, tmp_path):
    """Empty, and likewise."""
    settings = {"DATABASE_URL": request.getfixturevalue("postgres").new_database()} if IS_ON_POSTGRES else {}
    return Installation(tmp_path / "new", **settings)
