import json

from django.core.files.uploadedfile import SimpleUploadedFile

from hospitals.models import AuditEvent, Membership
from patients.models import Patient, SavedMapping, StoredFile, Transfer
from tests.exchange.samples import PLAIN
from tests.fixtures.browser import assert_accessible

WARD = """\
Patient ID;Gender;DOB;Seen;Fat;Ward
001;1;03.04.1950;05.06.2021;5,2;4B
002;2;01.02.1961;06.07.2021;6,1;4B
003;2;01.02.1962;07.08.2021;high;4C
"""


def test_a_doctor_corrects_the_match_imports_exports_and_undoes(cast, worker, new_page, tmp_path):
    (tmp_path / "ward.csv").write_text(WARD)
    page = new_page(cast.doctor)
    page.goto("/imports/")
    assert_accessible(page)
    page.set_input_files("[name=upload]", tmp_path / "ward.csv")
    page.click("text=Upload and check")

    page.wait_for_selector("text=To settle first")
    page.get_by_label("Seen", exact=True).select_option("visit_date")
    page.get_by_label("Fat", exact=True).select_option("total_cholesterol")
    page.get_by_label("Unit of Fat").select_option("mmol/L")
    page.get_by_label("Meaning of 1 in Gender").select_option("male")
    page.get_by_label("Meaning of 2 in Gender").select_option("female")
    page.select_option("[name=dates]", "dmy")
    assert_accessible(page)
    page.click("text=Ignore all that is not matched")

    page.wait_for_selector("text=Some rows cannot be imported")
    assert not Patient.objects.exists()
    with page.expect_download() as refused:
        page.click("text=Download ward-refused.csv")
    assert "003,2,1962-02-01" in refused.value.path().read_text("utf-8")
    page.fill("[name=save_as]", "Ward list")
    page.click("text=Import without the 1 refused row")
    page.wait_for_selector("text=Undo this import")
    assert dict(Patient.objects.values_list("record_number", "sex")) == {"001": "male", "002": "female"}
    assert SavedMapping.objects.get(name="Ward list").mapping["dates"] == "dmy"
    finished = page.url

    page.goto("/exports/")
    assert_accessible(page)
    page.check("#format-csv")
    page.click("form.card .btn-primary")
    with page.expect_download() as export:
        page.click("a.btn:has-text('Download')")
    assert "total_cholesterol,,201.084,mg/dL" in export.value.path().read_text("utf-8")

    page.goto(finished)
    page.click("text=Undo this import")
    page.wait_for_selector("text=Who goes")
    assert Patient.objects.filter(state="active").exists()
    page.click("text=Undo this import")
    page.wait_for_selector("text=This import was undone")
    assert not Patient.objects.filter(state="active").exists()


def send(client, **fields):
    upload = SimpleUploadedFile("ward.csv", PLAIN.replace("sbp", "upper").encode())
    return f"/api/v1/imports/{client.post('/api/v1/imports/', {'files': upload, **fields}).json()['id']}/"


def test_the_api_previews_imports_and_reuses_a_mapping(cast, client_of, run_jobs):
    client = client_of(cast.doctor)
    url = send(client, dry_run=True, mapping=json.dumps({"columns": {"upper": "sbp"}}))
    assert client.post(f"{url}run/").status_code == 400
    run_jobs()
    assert (client.get(url).json()["report"]["observations"], Patient.objects.count()) == (7, 0)

    client.post(f"{url}run/", {"save_as": "Ward"}, content_type="application/json")
    run_jobs()
    assert (client.get(url).json()["state"], Patient.objects.count()) == ("imported", 2)
    assert not StoredFile.objects.exists()
    again = send(client, profile="ward")
    run_jobs()
    assert client.get(again).json()["report"]["rows"]["unchanged"] == 3


def test_a_faulty_mapping_is_refused_by_name(cast, client_of):
    upload = SimpleUploadedFile("ward.csv", PLAIN.encode())
    answer = client_of(cast.doctor).post("/api/v1/imports/", {"files": upload, "mapping": '{"colums": {}}'})
    assert "colums" in answer.json()["detail"]


def test_an_export_is_audited_and_only_for_its_author_while_they_work_there(cast, client_of, run_jobs):
    client = client_of(cast.doctor)

    def ask():
        return client.post("/api/v1/exports/", {"format": "fhir"}, content_type="application/json").json()[
            "id"
        ]

    first = ask()
    run_jobs()
    (download,) = client.get(f"/api/v1/exports/{first}/").json()["downloads"]
    assert json.loads(client.get(download).getvalue())["resourceType"] == "Bundle"
    assert AuditEvent.objects.filter(action="export.downloaded", actor=cast.doctor).exists()
    assert client_of(cast.colleague).get(download).status_code == 404

    second = ask()
    Membership.objects.filter(user=cast.doctor).delete()
    run_jobs()
    assert not StoredFile.objects.filter(transfer_id=second).exists()
    assert client.get(download).status_code == 404


def test_a_file_that_a_known_mapping_fits_is_offered_that_mapping(cast, client_of, run_jobs):
    columns = {"Pt": "record_number", "Seen": "visit_date", "Yrs": "age"}
    SavedMapping.objects.create(hospital=cast.hospital, name="Ward list", mapping={"columns": columns})
    client = client_of(cast.doctor)

    def review_page(text):
        client.post("/imports/", {"upload": SimpleUploadedFile("ward.csv", text)})
        run_jobs()
        return client.get(Transfer.objects.latest("pk").get_absolute_url())

    assert "Use this mapping" not in review_page(b"Pt,Seen,Yrs,Bed\n1,2021-06-05,70,4\n").text
    page = review_page(b"Pt,Seen,Yrs\n1,2021-06-05,70\n")
    assert 'name="profile" value="Ward list"' in page.text
    client.post(page.wsgi_request.path, {"profile": "Ward list"})
    run_jobs()
    assert "Ready to import" in client.get(page.wsgi_request.path).text
