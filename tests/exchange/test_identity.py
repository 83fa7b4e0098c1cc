"""Two people never become one, and one never becomes two."""

import pytest

from hospitals.gate import Gate
from patients.exchange.identity import Identifier, Number, Person, remember_numbers
from patients.records.merge import merge_patients
from patients.records.undo_import import undo_import
from tests.exchange.samples import PATIENT, bundle, observation
from tests.fixtures.records import add_patient, entries

NAMED = "record_number,family_name,given_name,sex,birth_date,visit_date,sbp\n"
SEAN = "1001,Murphy,Sean,male,1978-06-12,2023-01-05,140\n"
WARD = "sex,age,visit_date,sbp,dbp\nmale,71,2023-01-15,150,90\nfemale,64,2023-01-20,135,80\n"


@pytest.mark.parametrize("number", ["7.70412E+11", '"7,7E+11"', "1e+05", "12-Mar"])
def test_a_number_that_a_program_has_damaged_is_refused(desk, number):
    fault = desk.refusal(f"record_number;sex;age;visit_date\n{number};male;71;2023-01-15\n")
    assert (fault["row"], fault["column"]) == (2, "record_number") and "damaged" in fault["message"]


def test_ages_that_cannot_be_one_persons_are_refused(desk):
    heading = "record_number,sex,age,visit_date\n"
    fault = desk.refusal(heading + "7,male,71,2023-01-15\n7,male,48,2023-02-14\n")
    assert "aged 71 on 15 Jan 2023" in fault["message"] and "aged 48" in fault["message"]
    desk.load(heading + "7,male,71,2023-01-15\n")
    assert "may be somebody else" in desk.refusal(heading + "7,male,59,2023-03-17\n")["message"]
    desk.load(heading + "7,male,73,2024-06-01\n")


@pytest.mark.parametrize(
    "other",
    [
        "Patel,Asha,female,1940-02-02",
        "Patel,Raj,male,1978-06-12",
        "Murphy,Declan,male,1978-06-12",
        "Murphy,Sean,male,1951-09-30",
        ",,female,",
    ],
)
def test_somebody_else_under_a_known_number_is_a_question(desk, other):
    desk.load(NAMED + SEAN)
    file = NAMED + f"1001,{other},2023-02-01,120\n"
    assert "Sean Murphy, male, born 12 Jun 1978" in desk.refusal(file)["message"]
    (question,) = desk.send(file)["questions"]
    assert (question["row"], question["stored_number"], question["may_be_new"]) == (2, "1001", False)
    assert not desk.send(file, answers={"*": ""})["saved"]
    desk.load(file, answers={"1001": "1001"})
    assert desk.values("1001", "sbp") == [140, 120]


@pytest.mark.parametrize(
    "corrected",
    [
        "Doyle,Sean,male,1978-06-12",
        "Murphy,Sean,male,1978-12-06",
        "Murphy,Sean,female,1978-06-12",
        "SEAN,MURPHY,M,1978-06-12",
        "Murphey,S,male,1978-06-12",
    ],
)
def test_one_corrected_detail_is_the_same_person(desk, corrected):
    desk.load(NAMED + SEAN)
    assert desk.load(NAMED + f"1001,{corrected},2023-02-01,120\n")["new_patients"] == 0


@pytest.mark.parametrize(("answer", "patients"), [("1001", 1), ("", 2)])
def test_a_known_person_under_a_new_number_is_asked_about_once(desk, answer, patients):
    desk.load(NAMED + SEAN)
    file = NAMED + "77,MURPHY,Sean,male,1978-06-12,2023-02-01,120\n"
    assert "same name and birth date" in desk.refusal(file)["message"]
    desk.load(file, answers={"77": answer})
    desk.load(file.replace("02-01", "03-01"))
    assert len(desk.records()) == patients
    assert len(desk.values("77" if patients == 2 else "1001", "sbp")) == 4 - patients


SPELLINGS = [("00417", "417"), ("417", "00417"), ("417", "417.0"), ("ab12", "AB12"), ("\xc91", "E\u03011")]


@pytest.mark.parametrize(("first", "second"), SPELLINGS)
def test_two_spellings_of_a_new_number_with_one_birth_date_are_asked_about(desk, first, second):
    file = f"record_number,birth_date,visit_date\n{first},1950-02-03,2023-01-15\n{second},{{}},2023-03-01\n"
    assert "was born that day and has the same number" in desk.refusal(file.format("1950-02-03"))["message"]
    assert desk.load(file.format("1961-07-09"))["new_patients"] == 2


@pytest.mark.parametrize(("stored", "sent"), SPELLINGS)
def test_lost_zeros_are_noticed_unless_it_is_plainly_somebody_else(desk, stored, sent):
    heading = "record_number,sex,age,visit_date\n"
    desk.load(heading + f"{stored},female,70,2023-01-15\n")
    assert f"record {stored}" in desk.refusal(heading + f"{sent},female,70,2023-03-01\n")["message"]
    assert desk.load(heading + f"{sent},male,41,2023-03-01\n")["new_patients"] == 1


@pytest.mark.parametrize(("answer", "pressures"), [("1001", [[140, 120]]), ("", [[120], [140]])])
def test_one_person_under_two_new_numbers_of_one_file_is_asked_about(desk, answer, pressures):
    file = NAMED + SEAN + "77,MURPHY,Sean,male,1978-06-12,2023-02-01,120\n"
    assert "and so is 1001, which has the same name and birth date" in desk.refusal(file)["message"]
    desk.load(file, answers={"77": answer})
    assert sorted(desk.values(number, "sbp") for number in desk.records()) == pressures
    assert desk.load(file)["patients"] == 0


def test_rows_under_a_remembered_number_are_compared_with_the_patients_other_rows(desk):
    file = NAMED + SEAN + "77,Murphy,Sean,male,1978-06-12,2023-02-01,120\n"
    desk.load(file, answers={"77": "1001"})
    clash = file.replace("01-05", "03-01").replace("02-01", "03-01")
    assert "for the same patient and date" in desk.refusal(clash)["message"]


@pytest.mark.parametrize("is_merged", [True, False])
def test_somebody_else_under_a_merged_or_remembered_number_is_a_question(desk, is_merged):
    desk.load(NAMED + SEAN + SEAN.replace("1001", "77"), answers={"77": "" if is_merged else "1001"})
    if is_merged:
        merge_patients(Gate.operator(), *(desk.records()[number].patient_id for number in ("1001", "77")))
    file = NAMED + "77,Patel,Asha,female,1940-02-02,2023-02-01,120\n"
    assert "may be somebody else" in desk.refusal(file)["message"]
    (question,) = desk.send(file)["questions"]
    desk.load(file, answers={"77": question["stored_number"]})
    assert (desk.values("1001", "sbp"), desk.values("1001", "family_name")) == ([140, 120], ["Murphy"])


@pytest.mark.parametrize("is_message", [False, True])
def test_an_undo_forgets_a_wrong_answer(desk, is_message):
    desk.load(NAMED + SEAN)
    namesake = {
        "name": [{"family": "Murphy", "given": ["Sean"]}],
        "gender": "male",
        "birthDate": "1978-06-12",
    }
    file = (
        bundle(PATIENT | namesake, observation())
        if is_message
        else NAMED + "007,Murphy,Sean,male,1978-06-12,2023-02-01,120\n"
    )
    desk.load(file, answers={"007": "1001"})
    undo_import(Gate.operator(), desk.transfer.batch)
    assert "same name and birth date" in desk.refusal(file)["message"]
    assert desk.load(file, answers={"007": ""})["new_patients"] == 1


@pytest.mark.parametrize(("answer", "patients"), [("007", 1), ("", 2)])
def test_one_person_under_two_new_numbers_of_one_bundle_is_asked_about(desk, answer, patients):
    named = PATIENT | {"name": [{"family": "Murphy"}], "birthDate": "1954-02-03"}
    file = bundle(named, named | {"id": "p2", "identifier": [{"value": "8"}]})
    assert "and so is 007" in desk.refusal(file)["message"]
    assert desk.load(file, answers={"8": answer})["new_patients"] == patients
    assert desk.load(file)["patients"] == 0


def test_made_up_numbers_rest_on_the_rows_and_not_on_the_files_name(desk):
    desk.load(desk.file(WARD, "ward.csv"), number_rows=True)
    next_month = "sex,age,visit_date,sbp,dbp\nfemale,55,2023-02-03,120,70\n"
    assert desk.load(desk.file(next_month, "ward.csv"), number_rows=True)["new_patients"] == 1
    assert desk.load(desk.file(WARD, "ward copy.csv"), number_rows=True)["patients"] == 0

    fixed = desk.file(WARD.replace("150", "160"), "ward fixed.csv")
    (question,) = desk.send(fixed, number_rows=True)["questions"]
    desk.load(fixed, number_rows=True, answers={question["number"]: question["stored_number"]})
    assert sorted(desk.values(number, "sbp") for number in desk.records()) == [[120], [135], [160]]
    assert desk.load(fixed, number_rows=True)["patients"] == 0


def test_named_rows_without_numbers_are_one_person_across_files(desk):
    heading = NAMED.removeprefix("record_number,")
    for row in ("Murphy,Sean,male,1978-06-12,2023-01-05,140", "MURPHY,Sean,male,1978-06-12,2023-02-05,130"):
        desk.load(heading + row, number_rows=True)
    assert [desk.values(number, "sbp") for number in desk.records()] == [[140, 130]]


def test_a_row_of_a_file_that_was_numbered_by_its_name_is_not_doubled(desk):
    add_patient(
        desk.hospital,
        "ward.csv:0001",
        {"2023-01-15": {"age": 71, "sbp": "150 mmHg", "dbp": "90 mmHg"}},
        sex="male",
    )
    assert [q["stored_number"] for q in desk.send(WARD, number_rows=True)["questions"]] == ["ward.csv:0001"]


class TestIssuers:
    ASHA = {"family_name": "Patel", "given_name": "Asha", "sex": "female", "birth_date": "1940-02-02"}
    RAJ = {"family_name": "Patel", "given_name": "Raj", "sex": "male", "birth_date": "1980-05-05"}

    @pytest.fixture(autouse=True)
    def _stored(self, desk):
        self.hospital, self.asha = desk.hospital, add_patient(desk.hospital, "555", **self.ASHA)
        remember_numbers(desk.hospital, {self.asha.pk: [Number("555", "OURS")]})

    def found(self, numbers, **details):
        person = Person.of([Number(*number.split("^")) for number in numbers.split()], entries(**details))
        (found,) = Identifier(self.hospital).identify([person])
        return "question" if found.question else (found.record_number, bool(found.stored.entries))

    def test_a_number_counts_only_with_its_issuer(self):
        assert self.found("555^OTHER 9001^OURS", **self.RAJ) == ("9001", False)
        assert self.found("555^OTHER", **self.RAJ) == ("OTHER:555", False)
        assert self.found("555^OURS", **self.RAJ) == "question"
        assert self.found("12^OTHER 555^OURS") == ("555", True)

    def test_another_name_for_the_issuer_needs_the_persons_details(self):
        assert self.found("555^urn:ours", **self.ASHA) == ("555", True)
        assert self.found("555^urn:ours", sex="female") == "question"

    def test_numbers_of_two_records_are_a_question_until_those_are_merged(self):
        twin = add_patient(self.hospital, "556", **self.ASHA)
        remember_numbers(self.hospital, {twin.pk: [Number("A9", "REGION")]})
        assert self.found("555^OURS A9^REGION") == "question"
        merge_patients(Gate.operator(), self.asha.pk, twin.pk)
        assert self.found("555^OURS A9^REGION") == self.found("A9^REGION") == ("555", True)
