import json
from datetime import timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from django.core.files.base import ContentFile
from django.utils import timezone

from config.cli import cardiomine
from core.charts.downloads import file_of
from core.charts.tree import tree_html
from core.errors import UserError
from hospitals.gate import Gate
from jobs.models import Job
from jobs.runner import execute
from mining.analyses.services import repeat_analysis
from mining.analyses.trees.wording import subtree_chart
from mining.analyses.uploads import forget_old_uploads, receive_files
from mining.models import Analysis, Upload
from mining.ontology.links import choose_term
from tests.analyses import results
from tests.analyses.results import with_patterns
from tests.fixtures.browser import assert_accessible
from tests.fixtures.records import add_patient, add_patients, entries
from tests.ontology.small import load_small_ontology

CASES = "<cases><case><ecg/><sex>f</sex></case><case><ecg/><sex>m</sex><pain/></case></cases>"


def analyse(user, hospital, kind="trees", **settings):
    return results.analyse(user, hospital, kind, **settings)


def uploaded(cast, **files):
    return receive_files(
        Gate(cast.doctor),
        [ContentFile(text.encode(), name.replace("_", ".")) for name, text in files.items()],
    )


def add_pairs(hospital, count, paired):
    """The first `paired` patients have diabetes and chest pain, and the others drink."""
    both, other = {"diabetes": "yes", "chest_pain": "yes"}, {"alcohol": "yes"}
    add_patients(hospital, {f"t{n}": entries({0: both if n < paired else other}) for n in range(count)})


def test_a_patient_is_a_tree_under_the_four_branches(cast):
    visits = {
        0: {"sbp": "165 mmHg", "diabetes": "yes", "angina": "no"},
        9: {"heart_attack": "yes", "statin": "yes"},
    }
    add_patient(cast.hospital, visits=visits)
    assert "Statin" not in analyse(cast.doctor, cast.hospital).patterns[0]["text"]
    assert [pattern["text"] for pattern in analyse(cast.doctor, cast.hospital, treatments=True).patterns] == [
        "Patient (Causes (Risk conditions (Diabetes)); Disease types (Heart attack); Symptoms and findings "
        "(Examination (Blood pressure (Systolic pressure ≥ 140 mmHg (Systolic pressure ≥ 160 mmHg)))); "
        "Treatments (Medicines (Statin)))"
    ]


def test_the_ontology_shows_what_different_diseases_have_in_common(cast):
    load_small_ontology(Gate(cast.site_admin))
    add_patient(cast.hospital, "a", {0: {"heart_attack": "yes"}})
    add_patient(cast.hospital, "b", {0: {"heart_failure": "yes"}})
    texts = [
        analyse(cast.doctor, cast.hospital, hierarchy=by, group_leaves=True).patterns[0]["text"]
        for by in ("ontology", "catalogue")
    ]
    assert texts == ["Patient (Disease types (Heart disease))", "Patient (Disease types)"]


def test_the_data_version_changes_with_the_links_to_the_ontology(cast):
    load_small_ontology(Gate(cast.site_admin))
    add_patient(cast.hospital, "a", {0: {"heart_failure": "yes"}})
    first, again = (analyse(cast.doctor, cast.hospital).data_version for _ in range(2))
    choose_term(Gate(cast.site_admin), "heart_failure", "")
    assert first == again != analyse(cast.doctor, cast.hospital).data_version


def test_held_out_patients_give_a_second_support_and_closed_subtrees_come_first(cast):
    add_pairs(cast.hospital, 80, 30)
    patterns = analyse(cast.doctor, cast.hospital, max_size=7, min_support=3).patterns
    (pair,) = (each for each in patterns if {"Diabetes", "Chest pain"} <= set(each["items"]))
    assert pair["support"] + pair["test_support"] == pair["all_patients"] == 30
    assert [pattern["is_closed"] for pattern in patterns] == [True] * 2 + [False] * (len(patterns) - 2)


def test_the_short_list_has_findings_that_go_together_beyond_age_and_beyond_their_names(cast):
    random, patients = np.random.default_rng(0), {}
    for number in range(400):
        is_old, is_ill, has_pressure = random.random(3) < 0.5
        chances = {"stroke": is_old, "kidney_disease": is_old, "diabetes": is_ill, "asthma": is_ill}
        visit = {key: random.random() < 0.1 + 0.6 * is_raised for key, is_raised in chances.items()}
        visit |= {"sbp": f"{120 + 30 * has_pressure} mmHg", "hypertension": has_pressure}
        patients[str(number)] = entries({0: visit | {"age": 42 + 30 * is_old}})
    add_patients(cast.hospital, patients)
    patterns = analyse(cast.doctor, cast.hospital).patterns
    assert [set(each["leaves"]) for each in patterns if not each["folded"]] == [{"Diabetes", "Asthma"}]
    chart = subtree_chart(patterns[0] | {"number": 0})
    assert [label for _, label, _ in chart.rows].count("Asthma") == 1
    assert b"Asthma" in file_of(chart, "svg")
    assert [file_of(chart, each)[1:4] for each in ("png", "pdf")] == [b"PNG", b"PDF"]


@pytest.mark.parametrize(("paired", "shown"), [(11, 11), (10, None)])
def test_a_site_admin_tests_at_another_hospital_without_its_small_counts(cast, paired, shown):
    add_pairs(cast.hospital, 30, 25)
    add_pairs(cast.other_hospital, 40, paired)
    analysis = analyse(cast.site_admin, None, confirm_at=cast.other_hospital.pk, min_support=1)
    assert [(each["support"], each["test_support"], each["all_patients"]) for each in analysis.patterns] == [
        (25, shown, shown and 25 + shown)
    ]
    assert (analysis.summary["tested_on"], analysis.summary["matching"]["unordered"]) == (
        "Morwick Clinic",
        True,
    )


@pytest.mark.parametrize("settings", [{"support": "occurrence"}, {"support": "hybrid"}, {"max_embedding": 2}])
def test_a_search_that_may_never_end_needs_a_size(cast, settings):
    with pytest.raises(UserError, match="max_size: Give a size"):
        analyse(cast.doctor, cast.hospital, **settings)


def test_a_lone_document_is_split_into_its_records(cast):
    analysis = analyse(cast.doctor, cast.hospital, "documents", documents=uploaded(cast, cases_xml=CASES))
    assert [(pattern["text"], pattern["support"]) for pattern in analysis.patterns] == [
        ("case (ecg; sex)", 2)
    ]
    # It quotes the file, which may name patients.
    assert [Analysis.objects.visible_to(Gate(each)).count() for each in (cast.doctor, cast.researcher)] == [
        1,
        0,
    ]


def test_documents_with_long_lists_are_split_at_their_records(cast):
    text = "<r><list>" + "".join(f"<entry><code>{n}</code><unit/></entry>" for n in range(30)) + "</list></r>"
    analysis = analyse(
        cast.doctor, cast.hospital, "documents", documents=uploaded(cast, a_xml=text, b_xml=text)
    )
    best = analysis.patterns[0]
    assert (best["text"], best["support"] + best["test_support"]) == ("entry (code; unit)", 60)


def test_several_documents_are_unordered_and_tested_on_another(cast):
    documents = uploaded(cast, a_xml="<r><x/><y/><y/></r>", b_xml="<r><y/><x/></r>")
    settings = {
        "test_documents": uploaded(cast, c_xml="<r><x/><x/><y/></r>"),
        "support": "occurrence",
        "max_size": 3,
    }
    patterns = analyse(cast.doctor, cast.hospital, "documents", documents=documents, **settings).patterns
    assert [patterns[0][key] for key in ("text", "support", "share", "test_support")] == ["r (x; y)", 3, 1, 2]


@pytest.mark.parametrize(
    ("files", "problem"), [({"a_xml": "<a>"}, "^a.xml, line 1"), ({"a_txt": "1 1 2 5"}, "^a.txt, line 1")]
)
def test_a_faulty_upload_is_named(cast, files, problem):
    with pytest.raises(UserError, match=problem):
        analyse(cast.doctor, cast.hospital, "documents", documents=uploaded(cast, **files))


def test_uploads_are_gone_after_a_day(cast):
    analysis = analyse(cast.doctor, cast.hospital, "documents", documents=uploaded(cast, cases_xml=CASES))
    Upload.objects.update(created_at=timezone.now() - timedelta(hours=25))
    forget_old_uploads.run_here("Tidying")
    with pytest.raises(UserError, match="Upload them again"):
        repeat_analysis(Gate(cast.doctor), analysis, {})


def test_the_api_and_the_command_take_files(cast, client_of, tmp_path):
    client = client_of(cast.doctor)
    upload = client.post("/api/v1/uploads/", {"file": ContentFile(CASES.encode(), "cases.xml")}).json()["id"]
    body = {"kind": "documents", "parameters": {"documents": [upload]}}
    execute(client.post("/api/v1/analyses/", body, "application/json").json()["id"])
    through_api = with_patterns(Analysis.objects.get()).patterns
    (path := tmp_path / "cases.xml").write_text(CASES)
    printed = CliRunner().invoke(
        cardiomine, ["analyse", "documents", str(path), "--json"], catch_exceptions=False
    )
    assert json.loads(printed.stdout)["patterns"] == through_api != []


def test_a_drawing_nests_as_the_tree_does_and_keeps_labels_text():
    nodes = [[0, "r", None], [1, "a", None], [2, "b", None], [3, "<c>", None], [3, "d", None], [1, "e", None]]
    html = tree_html(nodes)
    for decoration in (
        '<span class="finding">',
        '<span class="subtree-fork">',
        '<span class="subtree-step">',
        "</span>",
    ):
        html = html.replace(decoration, "")
    assert (
        html == '<ul class="subtree"><li>r<ul><li>a › b<ul>'
        "<li>&lt;c&gt;</li><li>d</li></ul></li><li>e</li></ul></li></ul>"
    )


def test_a_doctor_uploads_documents_and_sees_their_subtrees(cast, new_page):
    page = new_page(cast.doctor)
    page.goto("/analyses/documents/")
    assert_accessible(page)
    page.set_input_files(
        "[name=documents]",
        [{"name": name, "mimeType": "text/xml", "buffer": CASES.encode()} for name in ("a.xml", "b.xml")],
    )
    with page.expect_navigation():
        page.click("text=Run the analysis")
    execute(Job.objects.get().pk)
    page.wait_for_selector(".subtree")
    assert page.locator(".subtree .finding").all_inner_texts() == ["ecg", "pain", "m", "ecg", "f"]
    assert_accessible(page)
