"""A large snapshot made of copies of a small hospital's, to measure an analysis without a long import."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.site.workloads import HOSPITAL
from hospitals.gate import Gate, Scope, Use
from hospitals.models import Hospital
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here
from patients.warehouse.files import Parts
from patients.warehouse.snapshot import open_snapshot
from patients.warehouse.tables import SCHEMAS


def _scope() -> Scope:
    return Gate.operator().scope(Hospital.objects.get(name=HOSPITAL).pk, Use.ANALYSES)


def write_copies(part: Path, copies: int) -> None:
    with open_snapshot(_scope()) as snapshot:
        last = snapshot.value("SELECT max(patient) FROM patients")
        for table in SCHEMAS:
            snapshot.sql.sql(
                f"""SELECT t.* REPLACE (patient + {last} * range AS patient)
                FROM stored_{table} t, range({copies})"""
            ).write_parquet(f"{part}.{table}")


def analyse_copies(part: Path, kind: str, settings: dict[str, Any]) -> int:
    """Runs the whole job, with the copies in place of the hospital's files. Gives the patients analysed."""
    with patch("patients.warehouse.snapshot._current_parts", return_value=[Parts([part], [], [])]):
        analysis = run_analysis_here(Gate.operator(), AnalysisForm(KINDS[kind], _scope(), settings))
    return analysis.summary["patients"]
