"""Words that go with an outcome."""

import calendar
import json
from random import Random

import pytest

from core.errors import UserError
from demo.names import TRADITIONS
from hospitals.gate import Gate
from mining.analyses.export import as_json
from mining.analyses.members import find_marked
from patients.catalogue.built_in import built_in_variables
from patients.catalogue.current import current_catalogue
from patients.notes.stored import letter_entry
from patients.notes.terms import Terms
from tests.analyses.results import analyse
from tests.fixtures.records import add_patients, entries, when


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("SEEN BY OKAFOR, LEEDS, 3 MAY 2021. MRN AG00417. wife margaret rang", ""),
        ("Dr. Stent and Mrs Jo Stair saw Gout, and so did Heavy.", ""),
        ("Jo Sharp rang. No Diabetes. On amlodipine.", "absent:diabetes, present:amlodipine"),
        ("Hepatitis C. Cough.\nYours sincerely,\nP. Back", "present:cough, present:hepatitis"),
        ("Discussed with Fall (registrar). He has Gallstones.\nKind regards\nHead", "present:gallstones"),
        ("Chest pain: no", "absent:chest, absent:chest pain, absent:pain"),
        ("No evidence of ischaemia but snoring.", "absent:ischaemia, present:snoring"),
        ("Pain on walking", "present:pain, present:pain on walking, present:walking"),
        ("Mother had cancer. Possible asthma.", "family:cancer, uncertain:asthma"),
    ],
)
def test_terms_have_their_status_and_hold_no_name(text, terms):
    found = Terms(people=["Dr Ann Heavy"]).of(text, ["Gout"])
    assert ", ".join(sorted(map(":".join, found))) == terms


def test_the_vocabulary_holds_no_common_name_or_date():
    variables = built_in_variables().values()
    known = Terms(name for each in variables for name in (each["name"], *each.get("synonyms", []))).known
    names = " ".join(part for each in TRADITIONS.values() for part in each[1:]).split()
    assert not known & {name.lower() for name in [*names, *calendar.month_name, *calendar.day_name]}


def test_only_earlier_words_are_confirmed_and_they_stay_in_their_hospital(cast):
    random, catalogue, records = Random(1), current_catalogue(), {}
    for number in range(160):
        had_attack = number % 2
        said = ["Calf pain." if random.random() < (0.1, 0.7)[had_attack] else "No calf pain."]
        said += [f"Has {word}." for word in ("gout", "asthma", "eczema", "cough") if random.random() < 0.4]
        said += ["seen by okafor in leeds."] * had_attack + ["Has lupus."] * (had_attack and number < 20)
        later = {"heart_attack": "yes"} if had_attack else {"heart_attack": "no"}
        # Those without a letter leave early, and must not change the weights of the others.
        last = "2012-01-01" if had_attack or number >= 150 else "2021-01-01"
        visits = {"2010-03-01": {"note": "Snoring." if had_attack else "Well."}}
        records[str(number)] = [
            *entries(visits | {last: later}, catalogue, sex="male"),
            *[letter_entry(catalogue, " ".join(said), when("2010-02-01"))] * (number < 150),
        ]
    add_patients(cast.hospital, records)

    with pytest.raises(UserError, match="None of the patients with an earlier note"):
        analyse(cast.researcher, cast.hospital, "words", horizon_years=1)
    result = analyse(cast.researcher, cast.hospital, "words")
    confirmed = [each for each in result.patterns if each["confirmed"]]
    assert [each["text"] for each in confirmed] == ["“calf pain”"]
    assert "“calf pain” denied" in {each["text"] for each in result.patterns}
    assert (result.summary["patients"], result.summary["rate"]) == (150, 0.5)
    stored = json.dumps([as_json(result), result.summary], default=str).lower()
    assert not [word for word in ("okafor", "leeds", "lupus", "snoring") if word in stored]
    marked = find_marked(Gate(cast.doctor), result, 0).members
    assert (len(marked.patients), sum(marked.had_event)) == (confirmed[0]["patients"], confirmed[0]["events"])

    for hospital in (None, cast.hospital):
        with pytest.raises(UserError, match="stay in their hospital"):
            analyse(cast.site_admin, hospital, "words")
    with pytest.raises(UserError, match="greater than or equal to 11"):
        analyse(cast.doctor, cast.hospital, "words", min_patients=10)
