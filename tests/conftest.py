import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from django.core.management.color import no_style
from django.db import connection
from hypothesis import settings

pytest_plugins = [
    "tests.fixtures.cast",
    "tests.fixtures.browser",
    "tests.fixtures.processes",
    "tests.fixtures.servers",
    "tests.fixtures.journeys",
]

gc.set_threshold(50_000)  # As the command does.
os.environ["CARDIOMINE_GIVE_WAY"] = "0"  # Or a busy machine would starve the jobs that tests wait for.

# Seeded, so that a failure repeats; no deadline, because a kernel's first call compiles.
settings.register_profile("cardiomine", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("cardiomine")

# These start other processes or read large files.
SLOW_FIXTURES = {
    *("browser", "worker", "cardiomine", "postgres", "redis"),
    *("embedded", "site", "new_installation", "public_data"),
}
# These run whole jobs, commands or simulations.
SLOW_FILES = """
    access/* demo/* analyses/rules/* */test_command.py */test_commands.py */test_series.py
    */test_against_a_model.py
    analyses/test_classes.py analyses/test_result_page.py audit/test_comparison.py audit/test_pages.py
    audit/test_quarterly_report.py core/test_charts.py exchange/test_tables.py prediction/test_stages.py
    prediction/test_recalibration.py reports/test_export.py reports/test_recovery.py reports/test_releases.py
"""
FAST_DATABASE_TESTS = 3


def pytest_addoption(parser):
    parser.addoption(
        "--fast",
        action="store_true",
        help=f"Leave out slow tests, and run one case of each other test: in a file, {FAST_DATABASE_TESTS} "
        "at most of those with a database.",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("CARDIOMINE_DATA")
    if not folder:
        pytest.skip("CARDIOMINE_DATA does not name the folder of public test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """On SQLite, Django empties the tables between tests with DELETE, which the audit trail refuses."""
    if connection.vendor == "sqlite":
        with django_db_blocker.unblock():
            connection.cursor().execute("DROP TRIGGER IF EXISTS audit_refuses_delete")


@pytest.fixture(autouse=True)
def _number_patients_from_one(request):
    """Ids decide who is held out of a search, so they must not depend on which tests ran before."""
    if request.node.get_closest_marker("database"):
        request.getfixturevalue("db")
        sequence = {"table": "patients_patient", "column": "id"}
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_by_name_sql(no_style(), [sequence]):
                cursor.execute(statement)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Marks tests by what they use, so that `-m` can choose among them."""
    for item in items:
        if {"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if SLOW_FIXTURES & set(item.fixturenames) or hasattr(getattr(item, "obj", None), "hypothesis"):
            item.add_marker("slow")
        if any(item.path.match(pattern) for pattern in SLOW_FILES.split()):
            item.add_marker("slow")
    if config.getoption("--fast"):
        cases, kept, left_out = Counter(), [], []
        for item in items:
            test = item.nodeid.partition("[")[0]
            cases[test] += 1
            is_fast = cases[test] == 1 and not item.get_closest_marker("slow")
            if is_fast and item.get_closest_marker("database"):
                cases[item.path] += 1
                is_fast = cases[item.path] <= FAST_DATABASE_TESTS
            (kept if is_fast else left_out).append(item)
        config.hook.pytest_deselected(items=left_out)
        items[:] = kept
