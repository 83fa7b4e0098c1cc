import csv
import io
import json

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from config.cli import cardiomine
from core.errors import UserError
from core.models import Chunk
from hospitals.gate import Gate
from jobs.runner import execute
from mining.prediction.assessment import assess
from mining.prediction.file_scoring import score_files_here
from patients.exchange.importing import import_here
from patients.exchange.mapping import Mapping
from patients.models import Batch, Patient, Transfer
from patients.warehouse.erase import erase_patient

from .registry import add_model, add_smoker

FILE = """record_number,sex,birth_date,visit_date,Top (mmHg),smoking,heart_attack
Z9,male,1958-01-01,2019-06-01,120,never,
Z9,male,1958-01-01,2020-06-01,170,current,
00417,female,1970-01-01,2020-06-01,130,never,
=1+1,female,1960-01-01,2020-06-01,150,,
young,male,2000-01-01,2020-06-01,120,never,
had,male,1958-01-01,2020-06-01,120,never,yes
slip,male,1958-01-01,2019-06-01,120,never,
slip,male,1958-01-01,2020-06-01,lots,never,
,male,1958-01-01,2020-06-01,120,never,
"""


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def run_job(scoring_id):
    scoring = Transfer.objects.get(pk=scoring_id)
    execute(scoring.job_id)
    return Transfer.objects.get(pk=scoring_id)


def test_the_command_gives_each_patient_the_risk_of_their_page_or_a_reason(cast, tmp_path):
    model, file, output = add_model(cast.hospital), tmp_path / "new.csv", tmp_path / "risks.csv"
    file.write_text(FILE)
    add_smoker(cast.hospital, "00417")  # Somebody else, who happens to have that number.
    before = Patient.objects.count(), Batch.objects.count()
    arguments = ["score", str(file), "--model", str(model.pk), "-o", str(output)]
    assert "Top" in str(CliRunner().invoke(cardiomine, arguments).exception)
    assert not output.exists()
    done = CliRunner().invoke(cardiomine, [*arguments, "--map", "Top (mmHg)=sbp:mmHg", "--json"])
    assert json.loads(done.stdout)["scored"] == 3
    assert (Patient.objects.count(), Batch.objects.count()) == before
    assert not Transfer.objects.exists()

    rows = rows_of(output.read_bytes())
    assert [row["record_number"] for row in rows] == ["Z9", "00417", "'=1+1", "young", "had", "slip", ""]
    assert [bool(row["risk"]) for row in rows] == [not row["reason"] for row in rows] == [1, 1, 1, 0, 0, 0, 0]
    assert "aged 35 to 85" in rows[3]["reason"]
    assert "already had a heart attack" in rows[4]["reason"]
    assert rows[5]["reason"].startswith('Row 9, column "Top (mmHg)"')
    assert "record number is missing" in rows[6]["reason"]

    model.hospital = cast.other_hospital
    model.save()
    mapping = Mapping.from_json({"columns": {"Top (mmHg)": {"to": "sbp", "unit": "mmHg"}}})
    import_here(cast.other_hospital, [file], mapping, skip_invalid=True)
    for row in rows[:2]:
        patient = Patient.objects.get(hospital=cast.other_hospital, record_number=row["record_number"])
        (page,) = (one.now for one in assess(Gate.operator(), patient.pk).estimates if one.model == model)
        found = [float(row[name]) for name in ("risk", "low", "high")]
        assert found == pytest.approx([page.risk, page.low, page.high], abs=1e-6)


def test_messages_are_scored_and_a_synthetic_model_scores_no_unplaced_file(cast, tmp_path):
    file = tmp_path / "results.hl7"
    file.write_text(
        "MSH|^~\\&|LAB|X|REG|X|20200601120000||ORU^R01|1|P|2.5\rPID|1||77||Example^Ada||19580101|F\r"
        "OBR|1||A1|||20200601120000|20200601120000\rOBX|1|NM|8480-6^SBP^LN||150|mm[Hg]|||||F\r"
    )
    (row,) = rows_of(score_files_here(add_model(), None, [file], Mapping()).csv)
    assert (row["record_number"], row["reason"]) == ("77", "")
    assert 0.1 < float(row["risk"]) < 0.5
    with pytest.raises(UserError, match="synthetic"):
        score_files_here(add_model(is_synthetic=True), None, [file], Mapping())


def test_the_page_and_the_api_keep_only_the_risks_and_only_until_an_erasure(cast, client_of):
    model, client = add_model(cast.hospital), client_of(cast.doctor)

    def upload():
        return SimpleUploadedFile("new.csv", FILE.encode())

    client.post("/models/score/", {"model": model.pk, "upload": upload()})
    stopped = run_job(Transfer.objects.get().pk)
    assert "Nobody was scored" in client.get(stopped.get_absolute_url()).text
    assert not Chunk.objects.exists()

    client.post("/models/score/", {"model": model.pk, "upload": upload(), "columns": "Top (mmHg) = sbp:mmHg"})
    scored = run_job(Transfer.objects.first().pk)
    assert "3 of 7 patients" in client.get(scored.get_absolute_url()).text
    (kept,) = scored.files.all()
    by_page = b"".join(client.get(f"/downloads/{kept.pk}/").streaming_content)
    assert client_of(cast.nurse).get(f"/downloads/{kept.pk}/").status_code == 404

    mapping = json.dumps({"columns": {"Top (mmHg)": {"to": "sbp", "unit": "mmHg"}}})
    sent = client.post(
        "/api/v1/scorings/", {"model": model.pk, "files": [upload()], "mapping": mapping}
    ).json()
    run_job(sent["id"])
    (address,) = client.get(f"/api/v1/scorings/{sent['id']}/").json()["downloads"]
    assert b"".join(client.get(address).streaming_content) == by_page
    assert len(rows_of(by_page)) == 7
    assert client.delete(f"/api/v1/scorings/{sent['id']}/").status_code == 204
    assert client.get(address).status_code == 404

    erase_patient(Gate(cast.doctor), add_smoker(cast.hospital).pk)
    assert not Chunk.objects.exists()
