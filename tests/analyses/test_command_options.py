import os
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner
from django import forms

from config.commands.analyse.subcommands import SUBCOMMANDS, command_for
from mining.analyses.kinds import KINDS
from mining.models import Analysis
from tests.analyses.test_utility import fill

COHORT = "--cohort --from --until --age-min --age-max --sex --finding*"
OUTCOME = "--event --horizon --index"
SUPPORT = "--min-support --max-conditions --leave-out* --search-all --keep-all"
RULES = f"{COHORT} {SUPPORT} --then --condition* --min-confidence --min-lift --treatments"
SUBTREES = "--min-support --max-size --links --max-embedding --distance --order --support --min-occurrences"
# What users' scripts rely on. A star marks an option that may be repeated.
PROMISED = {
    "documents": f"{SUBTREES} documents --test-on* --split-level",
    "episodes": f"{COHORT} --consequent --variable* --max-gap --min-support --min-confidence --decrease "
    "--max-size --first --then --then-also",
    "prediction": f"{COHORT} {OUTCOME} --activate",
    "retest": f"{COHORT} file",
    "rules": f"{RULES} {OUTCOME} --visit --itemsets",
    "sequences": f"{RULES} --max-gap",
    "star": f"{COHORT} {SUPPORT} --group --baseline --stage --stage-days --therapy --count --normal-results",
    "trees": f"{COHORT} {SUBTREES} --variable* --hierarchy",
    "utility": f"{COHORT} {OUTCOME} --top --min-utility --max-size --require* --exclude* --weights --among "
    "--treatments --strategy",
}


@pytest.mark.parametrize("kind", PROMISED)
def test_renaming_a_field_cannot_take_a_promised_option_away(kind):
    offered = {f"{one.opts[0]}*" if one.multiple else one.opts[0] for one in SUBCOMMANDS[kind].params}
    assert {"--hospital", "--json", *PROMISED[kind].split()} <= offered


def test_a_new_field_is_an_option_with_no_more_code(cast, monkeypatch):
    class WiderForm(KINDS["utility"].form):
        ward_count = forms.IntegerField(label="Wards to compare", initial=2)

    fill(cast.hospital, 100)
    monkeypatch.setitem(KINDS, "utility", replace(KINDS["utility"], form=WiderForm))
    command, runner = command_for(KINDS["utility"]), CliRunner()
    assert "Wards to compare. The default is 2." in runner.invoke(command, ["--help"]).stdout
    assert "ward_count: Enter a whole number" in str(runner.invoke(command, ["--ward-count", "x"]).exception)
    runner.invoke(command, ["--ward-count", "3", "--hospital", cast.hospital.name], catch_exceptions=False)
    assert Analysis.objects.get().parameters == {"ward_count": ["3"]}


@pytest.mark.parametrize("words", [["--help"], ["mine", "utility", "--help"]])
def test_help_and_the_file_miners_do_not_load_django(words):
    program = (
        "import sys; from config.cli import cardiomine; "
        f"cardiomine({words}, standalone_mode=False); sys.exit('django' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


@pytest.mark.parametrize("words", [["--help"], ["rules", "--hospital", "North", "-h"]])
def test_help_on_analyses_leaves_no_data_folder(words, tmp_path):
    environment = os.environ | {"CARDIOMINE_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-m", "config", "analyse", *words]
    assert (
        "rules" in subprocess.run(command, capture_output=True, text=True, env=environment, check=True).stdout
    )
    assert not list(tmp_path.iterdir())
