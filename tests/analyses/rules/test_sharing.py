"""Marks, downloads, and testing a downloaded file on other patients."""

import csv
import io
from xml.etree.ElementTree import fromstring

import pytest
from django.urls import reverse

from core.errors import UserError
from hospitals.gate import Gate
from mining.analyses.export import download_analysis
from mining.analyses.listing import PatternFilter
from mining.analyses.rules.marks import with_marks
from mining.analyses.rules.page import Relation
from mining.analyses.rules.rule import Rule
from tests.analyses.rules.studies import (
    EVERYTHING,
    PLANTED,
    analyse,
    by_rule,
    register,
    register_planted,
    retest,
)

FIGURES = ("text", "patients", "left_patients", "support", "confidence", "lift", "groups", "folded")
HEADER = "Rule,Settings\n"
ANY = "kind=rules&then=anything"


def exported(analysis, extension):
    return download_analysis(Gate.operator(), analysis, extension)[0]


def listed(analysis, **query):
    patterns = with_marks(analysis, PatternFilter(analysis, query).rows().as_dicts())
    return {pattern["rule"]: pattern["mark"] for pattern in patterns}


def test_a_mark_is_remembered_by_later_runs_of_that_hospital_alone(cast, client_of):
    for hospital in (cast.hospital, cast.other_hospital):
        register_planted(hospital, 250)
    first, doctor = analyse(cast.doctor, cast.hospital, "rules"), client_of(cast.doctor)
    rules, diabetes = list(by_rule(first)), "diabetes:yes => outcome=yes"
    doctor.post(reverse("rule-mark", args=[first.pk, rules.index(PLANTED)]), {"mark": "trivial"})
    doctor.post(
        reverse("api:rule-mark-list", args=[first.pk]), {"number": rules.index(diabetes), "mark": "useful"}
    )

    later = analyse(cast.colleague, cast.hospital, "rules", min_support=5)
    assert next(iter(listed(later).items())) == (diabetes, "useful")
    assert PLANTED not in listed(later)
    assert listed(later, mark="trivial") == {PLANTED: "trivial"}
    marks = doctor.get(reverse("api:rule-mark-list", args=[later.pk])).json()
    assert {(mark["rule"], mark["marked_by"]) for mark in marks} == {
        (PLANTED, "Doctor"),
        (diabetes, "Doctor"),
    }
    for elsewhere in (
        analyse(cast.outsider, cast.other_hospital, "rules"),
        analyse(cast.site_admin, cast.hospital, "rules"),
        analyse(cast.doctor, cast.hospital, "rules", horizon_years=9),
    ):
        assert listed(elsewhere, show="all")[PLANTED] == ""

    url = reverse("rule-mark", args=[first.pk, rules.index(PLANTED)])
    assert doctor.post(url, {"mark": "superb"}).status_code == 400
    assert (
        doctor.post(reverse("rule-mark", args=[first.pk, len(rules)]), {"mark": "useful"}).status_code == 404
    )
    doctor.post(url, {"mark": ""})
    assert listed(later)[PLANTED] == ""


def test_a_reader_moves_up_and_down_the_hierarchy(cast):
    register_planted(cast.hospital, 250)
    # The group's lift is near the default threshold, and the half that is searched depends on the ids.
    found = analyse(cast.doctor, cast.hospital, "rules", min_lift=1)
    group = "risk_conditions:any => outcome=yes"
    assert group not in listed(found, show="all")
    assert group in listed(found, level="1", show="all")
    around = str(list(by_rule(found)).index("diabetes:yes => outcome=yes"))
    relations = {
        p["rule"]: Relation(p["relation"]).label
        for p in PatternFilter(found, {"around": around, "show": "all"}).rows().as_dicts()
    }
    assert (relations[group], relations[PLANTED]) == ("Broader", "Narrower")
    assert "hypertension:yes => outcome=yes" not in relations


@pytest.mark.parametrize(
    ("kind", "settings", "element"),
    [
        ("rules", {"horizon_years": 8, "conditions": "SBP above 17 kPa"}, "AssociationRule"),
        (
            "rules",
            {"then": "anything", "visit": "first", "max_conditions": 1, "min_lift": 0},
            "AssociationRule",
        ),
        ("sequences", {"max_gap": 2500}, "SequenceRule"),
        ("sequences", {"then": "none"}, "Sequence"),
        ("star", {"stage": "angina"}, "AssociationRule"),
        ("star", {"group": "none", "count": "facts"}, "Itemset"),
    ],
)
def test_a_download_tested_on_the_same_patients_gives_the_same_figures(
    cast, client_of, kind, settings, element
):
    register_planted(cast.hospital, 150)
    found = analyse(cast.doctor, cast.hospital, kind, **settings)
    shared = [pattern for pattern in found.patterns if pattern["patients"] > 10]
    assert 0 < len(shared) == len(fromstring(exported(found, "xml")).findall(f"*/{{*}}{element}"))
    for extension, expected in (("xml", shared), ("csv", found.patterns)):
        again = retest(cast.doctor, cast.hospital, exported(found, extension))
        assert [[p.get(key) for key in FIGURES] for p in again.patterns] == [
            [p.get(key) for key in FIGURES] for p in expected
        ]
        assert [p["earlier"]["support"] for p in again.patterns] == [p["support"] for p in expected]
        assert exported(again, extension)
    for analysis in (found, again):
        assert client_of(cast.doctor).get(analysis.get_absolute_url()).status_code == 200


def test_a_rule_is_confirmed_only_where_it_holds(cast):
    register_planted(cast.hospital, 200)
    register_planted(cast.other_hospital, 200, seed=1)
    register_planted(cast.practice, 200, seed=2, risk=0.06)
    file = exported(analyse(cast.doctor, cast.hospital, "rules"), "xml")
    assert by_rule(retest(cast.outsider, cast.other_hospital, file))[PLANTED]["confirmed"]
    failed = by_rule(retest(cast.independent, cast.practice, file))[PLANTED]
    assert not failed["confirmed"]
    assert failed["confidence"] < 0.2 < 0.5 < failed["earlier"]["confidence"]


def test_a_csv_saved_again_by_a_spreadsheet_loads_and_unknown_conditions_are_named(cast):
    register(cast.hospital, (3, {0: {"diabetes": "yes", "angina": "yes"}}), (1, {0: {"diabetes": "no"}}))
    found = analyse(cast.doctor, cast.hospital, "rules", then="diabetes:yes", **EVERYTHING)
    heading, row = csv.reader(io.StringIO(exported(found, "csv").lstrip("\ufeff")))
    unknown = [cell.replace("angina:", "gout:") for cell in row]
    csv.writer(saved := io.StringIO(), delimiter=";").writerows(
        [["Our rules"], [], heading, row, [""] * 3, unknown]
    )
    again = retest(cast.doctor, cast.hospital, saved.getvalue().encode("utf-16"))
    assert [pattern["patients"] for pattern in again.patterns] == [3]
    assert '1 of the 2 rules cannot be tested here. "gout:yes"' in again.summary["notes"][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "neither PMML nor a CSV"),
        (b"\x89PNG\r\n\x1a\n\0\0\xff", "neither PMML nor a CSV"),
        ("<PMML><Header></PMML>", "line 1, column .*not well-formed"),
        ("<PMML/>", "holds no rules"),
        ('<PMML><M><AssociationRule antecedent="7"/></M></PMML>', 'refers to "7"'),
        (
            '<PMML><M><Item id="1" value="milk"/><Itemset><ItemRef itemRef="1"/></Itemset></M></PMML>',
            "does not say",
        ),
        (f"{HEADER}angina:yes,{ANY}\n,{ANY}", "line 3: each row needs a Rule"),
        (f"{HEADER}angina:yes,{ANY}&colour=red", 'no setting "colour"'),
        (f"{HEADER}angina:yes ; stroke:yes,{ANY}", "not of the kind"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cast, content, message):
    register(cast.hospital, (1, {0: {"diabetes": "yes"}}))
    with pytest.raises(UserError, match=message):
        retest(cast.doctor, cast.hospital, content)


def test_any_name_survives_the_notation():
    rule = Rule.of([["hospital=A & B ; 5% => C", "ldl>=high"], ["x%26"]], "doctor=a=>b")
    assert Rule.read(rule.notation) == rule
