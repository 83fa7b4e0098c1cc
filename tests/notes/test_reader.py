"""What the reader makes of sentences as clinicians write them."""

import doctest
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import notes as bench
from config.commands.mine import mine
from patients.catalogue.built_in import built_in_variables
from patients.catalogue.current import current_catalogue
from patients.notes import reader, tokens
from patients.notes.proposals import propose
from patients.notes.reader import read_findings
from patients.notes.tokens import Phrases
from patients.notes.vocabulary import Vocabulary, data


def said(text, **options):
    """Such as "sbp 150 mmHg; chest_pain absent", leaving out the status "present"."""
    parts = []
    for each in read_findings(text, **options):
        value = "" if each.value is None else f"{each.comparator}{each.value:g}"
        status = "" if each.status == "present" else each.status
        words = [each.variable, each.answer, value, each.unit, each.date, each.clock, status]
        parts.append(" ".join(filter(None, words)))
    return "; ".join(parts)


MEASUREMENTS = {
    "BP 150/95 mmHg, pulse 88 beats per minute.": "sbp 150 mmHg; dbp 95 mmHg; heart_rate 88 beats per minute",
    "Creatinine was mildly elevated at 1,4 mg/dl (normal 0.6-1.2).": "creatinine 1.4 mg/dl",
    "Sodium (135-145 mmol/L) 131": "sodium 131 mmol/L",
    "Potassium\t5.9\tH\tmmol/L\t3.5 - 5.3": "potassium 5.9 mmol/L",
    "Haemoglobin 130-170 118 g/L": "haemoglobin 118 g/L",
    "hs-TnT <5 ng/L. Platelets 281,000/mm3, WBC 7.5 x10^9/L": (
        "hs_troponin_t <5 ng/L; platelets 281000 /mm3; wbc 7.5 x10^9/L"
    ),
    "WBC 24 500/mm3, platelets 222.000/µL": "wbc 24500 /mm3; platelets 222000 /µL",
    "BP 178/100 mm Hg.": "sbp 178 mm Hg; dbp 100 mm Hg",
    "BP 150 over 95. HbA1c was within the normal range at 5.8%.": "sbp 150; dbp 95; hba1c 5.8 %",
    "TnT 14 ng/L (<14) at 0900 and 52 ng/L at 1200": (
        "hs_troponin_t 14 ng/L 09:00; hs_troponin_t 52 ng/L 12:00"
    ),
    "Creatinine rose by 0.4 mg/dL. LVEF by echo was 40%.": "lvef 40 %",
    "Hb was low, now at 9.1 g/dL. Sodium was normal, and 140 patients were seen.": "haemoglobin 9.1 g/dL",
    "Glucose was low (41 mg/dL).": "glucose 41 mg/dL",
    "Sodium, chloride and potassium were 139, 101 and 4.1 mmol/L, respectively.": (
        "sodium 139 mmol/L; potassium 4.1 mmol/L"
    ),
    "Height and weight were 153 cm and 53 kg.": "height 153 cm; weight 53 kg",
    "BUN/creatinine 32/0.87": "bun 32; creatinine 0.87",
    "He is 5 ft 10 in tall and weighs 180 lbs.": "height 70 in; weight 180 lbs",
    "Creatinine rose from 88 to 140 umol/L.": "creatinine 88 umol/L history; creatinine 140 umol/L",
    "Troponin T 52 ng/L, rising to 1840 at 06:00 on 21 Nov.": (
        "hs_troponin_t 52 ng/L; hs_troponin_t 1840 ng/L 21 Nov 06:00"
    ),
    "Collected: 21/11/2025 06:05\nLDL 3.9 mmol/L": "ldl 3.9 mmol/L 2025-11-21 06:05",
    "CK-MB 48 U/L": "ck_mb_activity 48 U/L",
    "Urine sodium 120 mmol/L, serum sodium 128 mmol/L.": "sodium 128 mmol/L",
    "Lumbar puncture was done. Glucose 40 mg/dL, protein 90 mg/dL.": "",
    "CSF:\nGlucose 2.1 mmol/L\n\nHb 13 g/dL": "haemoglobin 13 g/dL",
    "Given potassium 40 mmol, albumin 25 g and vitamin K 10 mg.": "",
    "Aim for LDL <1.4 mmol/L. Call us if the systolic is below 90 mmHg.": "",
    "The normal range for potassium is 3.5 to 5.0 mmol/L.": "",
    "Albumin/creatinine ratio 30 mg/g. Non-HDL cholesterol 4.1 mmol/L. Weight loss of 8 kg.": "",
    "Creatinine was normal and calcium 2.3 mg/dL. BP 12/03/2024. Glucose 2+.": "",
    "CK7 was positive. Saturations on 15 L. Pulse, 36.3℃.": "",
    "Pulmonary artery pressure was 60/25 mmHg.": "",
    "BP 118/72 HR 64 reg. P 104. EF approx. 45%": "sbp 118; dbp 72; heart_rate 64; heart_rate 104; lvef 45 %",
    "EF 30% in 2021": "lvef 30 % history",
    "LDL was 4.2 at the time of her infarct and is now 2.1 mmol/L.": "ldl 4.2 history; ldl 2.1 mmol/L",
    "Cr 112 on admission, 118 at discharge.": "creatinine 112; creatinine 118",
    "Troponin 840 ng/L (peak 2,100)": "troponin 840 ng/L; troponin 2100 ng/L",
    "trop 56 -> 412>388. eGFR 45 rising to >60": "troponin 56; troponin 412; troponin 388; egfr 45; egfr >60",
    "eGFR\t49\tL\tmL/min\t>60": "egfr 49 mL/min",
    "Creatinine\t98\t141\nSodium  134  133 - 146": "creatinine 98; creatinine 141; sodium 134",
    "HbA1c of 48 or more is diagnostic of diabetes. TnT >14 ng/L suggests injury.": "diabetes uncertain",
    "AST and ALT of 45 and 60 U/L.": "ast 45 U/L; alt 60 U/L",
    "Hypotensive to 80/40, with hyponatraemia (128 mM).": "sbp 80; dbp 40; sodium 128 mM",
    "BMI 31 kg/m 2, platelets 150 × 10(9)/L": "bmi 31 kg/m 2; platelets 150 × 10(9)/L",
    "\x1b[1;31mLDL\x1b[0m 3.9 mmol/L, \x1b[32mno\x1b[0m diabetes": "ldl 3.9 mmol/L; diabetes absent",
}
CONTEXT = {
    "No chest pain but breathless.": "chest_pain absent; breathlessness",
    "Denies nausea, sweating or syncope.": "nausea absent; sweating absent; fainting absent",
    "No cardiac arrest, ST elevation in V1-4.": "cardiac_arrest absent; st_deviation",
    "No diabetes, current smoker.": "diabetes absent; smoking current",
    "Diabetes: no, Hypertension: yes": "diabetes absent; hypertension",
    "Non-diabetic with hypertension.": "diabetes absent; hypertension",
    "No history of headache, sweating, or fatigue.": "sweating absent",
    "She does not smoke, drink alcohol or use drugs.": "smoking not_current absent; alcohol absent",
    "No change in his angina.": "angina",
    "MI was ruled out. Chest pain free.": "heart_attack absent; chest_pain absent",
    "Rule out MI. ?AF. Stroke cannot be excluded.": (
        "heart_attack uncertain; atrial_fibrillation uncertain; stroke uncertain"
    ),
    "Come back if chest pain returns.": "chest_pain uncertain",
    "Father had an MI at 50.": "heart_attack family; family_history",
    "His father died at 48 of an MI.": "heart_attack family; family_history",
    "Angiogram showed a lesion. CT angiogram showed none.": "angiography",
    "Mother had an MI aged 80.": "heart_attack family; coronary_disease_in_family",
    "No family history of IHD.": "coronary_disease family; family_history absent",
    "Family history of diabetes.": "diabetes family",
    "His daughter reports chest pain.": "chest_pain",
    "History of MI, presents with a two-day history of dyspnoea.": "previous_mi history; breathlessness",
    "NSTEMI in 2019. No previous PCI.": "previous_mi history; previous_pci absent",
    "Past medical history\n\n- CABG\n- Asthma\n\nHe has chest pain.": (
        "previous_cabg history; asthma history; chest_pain"
    ),
    "PMH: HTN. T2DM.\nAnterior STEMI.": (
        "hypertension history; diabetes history; mi_site anterior; heart_attack stemi"
    ),
    "He was comfortable overnight on the coronary care unit and had no\nchest pain.": "chest_pain absent",
    "Pulmonary hypertension and diabetes insipidus. He got a pad.": "",
    "Killip class II. Ex-smoker.": "killip_class 2; smoking former history",
    "°SOB. CP -ve. (-) syncope. 1°PCI.": "breathlessness absent; chest_pain absent; fainting absent; pci",
    "Review of systems was negative for headache, chest pain or nausea.": "chest_pain absent; nausea absent",
    "B/G: HTN\nprev MI. CVA '09": "hypertension history; previous_mi history; stroke history",
    "PMH: Diabetes\nMI\nPlan: aspirin": "diabetes history; previous_mi history; aspirin",
    "NSTEMI March 2024, PCI. For CABG.": "previous_mi history; previous_pci history; cabg uncertain",
    "In 2015 he had an MI, and now has angina.": "previous_mi history; angina",
    "His wife smokes. Smoker - ex. STEMI call stood down.": "smoking former history",
    "Breathless for two years. No insulin for her diabetes.": "breathlessness; diabetes",
    "No abnormalities on coronary angiography.": "angiography",
    "MI at the age of 45. Asthma for ten years.": "previous_mi history; asthma history",
    "A man with diabetes presents with chest pain.": "diabetes history; chest_pain",
    "A man with NSTEMI admitted with chest pain.": "heart_attack nstemi; chest_pain",
    "Risks of bleeding, stroke and MI were explained.": "stroke uncertain; heart_attack uncertain",
}
MEDICINES = {
    "Stop aspirin. Start atorvastatin 80 mg.": "aspirin absent; statin 80 mg",
    "Aspirin stopped and clopidogrel 75mg started.": "aspirin absent; second_antiplatelet 75 mg",
    "Do not stop ticagrelor.": "second_antiplatelet",
    "Allergies: aspirin": "aspirin contraindicated absent",
    "Bisoprolol is contraindicated. She declined a statin.": (
        "beta_blocker contraindicated absent; statin declined absent"
    ),
    "Aspirin was given, but this was stopped.": "aspirin absent",
    "Atorvastatin 40 mg was increased to 80 mg.": "statin 80 mg",
    "Consider ramipril.": "ace_inhibitor_arb uncertain",
    "History of hypertension, on ramipril 5 mg.": "hypertension history; ace_inhibitor_arb 5 mg",
    "Atorvastatin 80mg ON (simvastatin stopped)": "statin 80 mg; statin absent",
    "Start ramipril 2.5, hold metformin. Aspirin, held for now.": "ace_inhibitor_arb 2.5; aspirin absent",
    "She has completed a year of prasugrel.": "second_antiplatelet absent",
    "No angina on bisoprolol. No longer on aspirin.": "angina absent; beta_blocker; aspirin absent",
    "Ezetimibe (myalgia with atorvastatin)": "statin contraindicated absent",
    "Bisoprolol was held and restarted on day 2.": "beta_blocker",
    "Stop aspirin, ramipril and atenolol.": "aspirin absent; ace_inhibitor_arb absent; beta_blocker absent",
    "Aspirin, statin and atenolol were stopped.": "aspirin absent; statin absent; beta_blocker absent",
    "Stop aspirin, statin and atenolol to continue.": "aspirin absent; statin; beta_blocker",
    "Stop: aspirin, simvastatin\nStart: ramipril": "aspirin absent; statin absent; ace_inhibitor_arb",
    "STOP taking these medications\natenolol\nSTART taking these medications\naspirin": (
        "beta_blocker absent; aspirin"
    ),
    "We have not started ramipril. Unable to tolerate statins.": (
        "ace_inhibitor_arb absent; statin contraindicated absent"
    ),
    "Suggest adding aspirin. He should be on a statin.": "aspirin uncertain; statin uncertain",
    "Not allergic to aspirin.": "aspirin uncertain",
    "Allergies: none. On aspirin.": "aspirin",
    "Allergies: penicillin. Takes aspirin.": "aspirin",
    "Increase atorvastatin from 40 mg to 80 mg.": "statin 80 mg",
}
TIMES = {
    "Pain began at about 9.40 pm and he arrived at 2310 on 20 November 2025.": (
        "onset_at ~21:40; arrived_at 2025-11-20 23:10"
    ),
    "At 00:05 the wire crossed.": "wire_at 00:05",
    "Admitted: 03/04/2025. Discharged: 07/04/2025 14:00": (
        "arrived_at 03/04/2025; discharged_at 07/04/2025 14:00"
    ),
    "Admitted: 11/28/25. Discharged: 12/02/25": "arrived_at 2025-11-28; discharged_at 2025-12-02",
    "Previously admitted on 3 May 2019. Seen in clinic on 4 May 2025.": "visit 2025-05-04",
}


@pytest.mark.parametrize(
    "examples", [MEASUREMENTS, CONTEXT, MEDICINES, TIMES], ids=lambda each: next(iter(each))[:9]
)
def test_sentences_are_read_as_a_clinician_reads_them(examples):
    assert {text: said(text) for text in examples} == examples


def test_the_examples_in_the_docstrings_hold():
    assert [doctest.testmod(module).failed for module in (reader, tokens)] == [0, 0]


def test_a_new_variable_is_found_by_its_name_and_synonyms_with_no_code():
    added = {
        "tsh": {"name": "Thyrotropin", "synonyms": ["TSH"], "kind": "number", "unit": "mIU/L"},
        "gout": {"name": "Gout", "kind": "yes_no"},
        "nyha": {"name": "NYHA class", "kind": "choice", "choices": [{"code": "3", "label": "III"}]},
    }
    vocabulary = Vocabulary(built_in_variables() | added)
    assert (
        said("TSH 2.5 mIU/L. No gout. NYHA class III.", vocabulary=vocabulary)
        == "tsh 2.5 mIU/L; gout absent; nyha 3"
    )


def test_the_data_files_name_only_variables_and_cues_that_exist():
    phrases, cues = data("phrases"), data("cues")["cues"]
    tables = ("measurements", "named_after_value", "conditions", "answers", "times")
    for key, _, answer in (name.partition(":") for table in tables for name in phrases[table]):
        if key not in ("heart_attack", "blood_pressure", "sampled_at", "visit", "troponin"):
            assert answer in [
                "",
                *(choice["code"] for choice in built_in_variables()[key].get("choices", [])),
            ]
    assert {name for cue in cues.values() for name in cue.get("ends", "").split()} - set(cues) == {
        "end_of_list"
    }


PIECES = [
    *" ,.:;/()-?\n\r<İ²٣",
    "no",
    "BP",
    "120",
    "0.9",
    "mg/dL",
    "creatinine",
    "and",
    "were",
    "aspirin",
    "of",
]
PIECES += [
    "at",
    "10:30",
    "arrived",
    "PMH:",
    "MI",
    "father",
    "20 Nov",
    "31/02/25",
    "to",
    "tall",
    "LVEF",
    "mmHg",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["", " "]))
def test_any_text_is_read_and_every_span_lies_in_its_sentence(pieces, gap):
    text = gap.join(pieces)
    for each in read_findings(text, terms=["and no", ""]):
        assert 0 <= each.sentence[0] <= each.start < each.end <= each.sentence[1] <= len(text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=3)), st.lists(st.sampled_from("abcd")))
def test_the_tree_of_phrases_finds_what_a_plain_search_does(wanted, words):
    phrases = Phrases()
    for phrase in wanted:
        phrases.add(" ".join(phrase), None)
    spans = [(a, b) for a in range(len(words)) for b in range(a + 1, len(words) + 1) if words[a:b] in wanted]
    assert [found[:2] for found in phrases.every(words)] == spans


def test_the_public_notes_that_are_open_to_tuning_stay_read(public_data):
    notes = bench.read_notes(public_data / "notes/case-notes.jsonl")
    notes = [note for note in notes if not bench.is_set_aside(note["text"])]
    assert sum(len(bench.missed_labels(note)) for note in notes) < 0.06 * sum(
        len(note["values"]) for note in notes
    )
    rows = bench.read_sentences(public_data / "notes/context-sentences.csv")
    rows = [row for row in rows if not bench.is_set_aside(row["sentence"])]
    negation, history = bench.f1_scores(rows, [bench.status_of(row) for row in rows])
    assert negation >= 0.96 and history >= 0.75


def test_the_command_writes_a_line_for_each_note_without_loading_django(tmp_path):
    text = "Denies ankle swelling. Creatinine 98 µmol/L."
    lines = [{"id": "a", "text": text, "terms": ["Ankle swelling"]}, {"id": 2, "text": ""}]
    (file := tmp_path / "in.jsonl").write_text("\r\n\r\n".join(map(json.dumps, lines)), "utf-8-sig")
    script = "import sys, config.cli\ntry: config.cli.main()\nfinally: assert 'django' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "mine", "notes", file, "-o", tmp_path / "out"], check=True)
    first, second = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert second == {"id": 2, "findings": []}
    assert first["findings"] == [
        {
            "variable": "Ankle swelling",
            "value": None,
            "unit": None,
            "status": "absent",
            "start": 7,
            "end": 21,
        },
        {
            "variable": "creatinine",
            "value": 98,
            "unit": "µmol/L",
            "status": "present",
            "start": 23,
            "end": 43,
        },
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("No chest pain.", "line 2: It is not JSON"),
        ('{"id": 2, "text": null}', 'line 2: It needs an "id", and a "text"'),
        ('{"id": 2, "text": "", "terms": "gout"}', 'line 2: "terms" is a list'),
        ("x" * 1_000_001, "A line is longer than 1,000,000 characters"),
    ],
    ids=range(4),
)
def test_the_command_names_a_bad_line_and_writes_nothing(tmp_path, line, cause):
    (file := tmp_path / "in.jsonl").write_text('{"id": 1, "text": "Asthma."}\n' + line)
    result = CliRunner().invoke(mine, ["notes", str(file), "-o", str(tmp_path / "out")])
    assert cause in str(result.exception) and not (tmp_path / "out").exists()


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("text", "answer", "is_doubted"),
    [
        ("He had an NSTEMI on 12 March 2019. Arrived 3 April 2025 at 23:10.", "nstemi", True),
        ("NSTEMI (12/03/2019).", "nstemi", True),
        ("NSTEMI on 12 March 2019. Diagnosis: STEMI.", "stemi", False),
        ("STEMI on 3 April 2025. Arrived 3 April 2025 at 23:10.", "stemi", False),
    ],
)
def test_a_heart_attack_of_an_earlier_day_is_not_ticked_for_this_stay(text, answer, is_doubted):
    proposals = propose(read_findings(text), current_catalogue(), {}, is_admission=True)
    (attack,) = (each for each in proposals if each.variable == "heart_attack")
    assert (attack.text, bool(attack.doubt)) == (answer, is_doubted)
