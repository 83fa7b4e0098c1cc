import json

import pytest
from click.testing import CliRunner

from config.cli import cardiomine
from core.errors import UserError
from hospitals.gate import Gate, Use
from patients.warehouse.cohorts import Cohort
from patients.warehouse.saved_cohorts import save_cohort
from tests.analyses.test_utility import fill


def run(*arguments):
    return CliRunner().invoke(cardiomine, arguments, catch_exceptions=False, standalone_mode=False).stdout


def test_every_command_takes_a_saved_cohort_by_its_name(cast, tmp_path):
    fill(cast.hospital, 100)
    gate = Gate(cast.doctor)
    save_cohort(gate, gate.scope(cast.hospital.pk, Use.CHARTS), "Women", Cohort(sex="female"))
    women = ["--hospital", cast.hospital.name, "--cohort", "women", "--json"]
    assert json.loads(run("export", "-o", str(tmp_path / "women.csv"), *women))["patients"] == 50
    assert json.loads(run("analyse", "utility", *women))["summary"]["patients"] == 50
    with pytest.raises(UserError, match="of these 50"):
        run("analyse", "prediction", *women)
    with pytest.raises(UserError, match='no saved cohort named "Women"'):
        run("analyse", "utility", "--hospital", cast.other_hospital.name, "--cohort", "Women")
