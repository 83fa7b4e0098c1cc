from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps
from django.conf import settings

from jobs.models import Job
from jobs.runner import execute, kind_named

# As the first release stored them: the module, and then the function. These never change.
FIRST_RELEASE = {
    "accounts/mail": ["deliver"],
    "hospitals/housekeeping": ["forget_lapsed"],
    "mining/analyses/running": ["analyse"],
    "mining/analyses/uploads": ["forget_old_uploads"],
    "mining.ontology.terms": ["replace_ontology"],
    "mining/prediction/services/scoring": ["score_patients"],
    "mining/prediction/services/training": ["train_model"],
    "operations/chores": ["forget_old_work"],
    "patients/exchange/exporting": ["run_export"],
    "patients/exchange/importing": ["run_import", "run_undo"],
    "patients/tasks": ["tidy_records", "prepare_figures"],
    "reports/files": ["make_file"],
    "reports/releases": ["freeze_release"],
    "reports/saved": ["order_monthly_reports"],
}


@pytest.mark.django_db
@pytest.mark.parametrize(
    "path",
    [f"{module}/{name}".replace("/", ".") for module, names in FIRST_RELEASE.items() for name in names],
)
def test_a_job_of_the_first_release_finds_its_kind_after_migration(path):
    job = Job.objects.create(kind=path, title="Queued before the upgrade", queue="long")
    import_module("jobs.migrations.0004_kind_names").name_kinds(apps, None)
    job.refresh_from_db()
    assert "." not in job.kind
    assert kind_named(job.kind).name == job.kind


def test_the_settings_list_every_module_that_declares_a_kind():
    root = Path(__file__).parents[2]
    declaring = {
        ".".join(file.relative_to(root).with_suffix("").parts)
        for package in root.glob("*/__init__.py")
        for file in package.parent.rglob("*.py")
        if package.parent.name != "tests" and "\n@job_kind(" in file.read_text("utf-8")
    }
    assert declaring == set(settings.JOB_MODULES)


@pytest.mark.parametrize("name", settings.HOURLY_JOBS)
def test_each_hourly_job_has_a_kind(name):
    assert kind_named(name).name == name


@pytest.mark.django_db
@pytest.mark.parametrize("kind", ["withdrawn", "no.such.module"])
def test_a_job_of_an_unknown_kind_fails_with_advice(kind):
    job = Job.objects.create(kind=kind, title="Old", queue="long")
    execute(job.pk)
    job.refresh_from_db()
    assert (job.state, "start it again" in job.error) == ("failed", True)
