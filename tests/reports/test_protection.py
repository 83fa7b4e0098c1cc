from itertools import count

import pytest

from core.small_counts import rounded
from hospitals.gate import Gate, Use
from patients.warehouse.snapshot import _engine, open_snapshot
from reports.protection import protect, read_memory, values_of, write_memory
from reports.tallies.follow_up import FIVE_YEARS, follow_up
from reports.tallies.totals import BY_SEX, TOTALS
from tests.fixtures.records import add_patients, entries

NUMBERS = count(1)


def add(hospital, patients, attack="no", numbers=None, **fields):
    numbers = numbers or [str(next(NUMBERS)) for _ in range(patients)]
    record = entries({"2020-01-01": {"heart_attack": attack} if attack else {}}, **fields)
    add_patients(hospital, dict.fromkeys(numbers, record))
    return numbers


def protected(tally, earlier=None):
    with open_snapshot(Gate.operator().scope(None, Use.CHARTS)) as snapshot:
        table = protect(snapshot, tally, earlier or {})
    return read_memory(write_memory({"": table}))[""]


def published(tally, measure="patients", earlier=None):
    return {key: cell[measure] for key, cell in values_of(protected(tally, earlier)).items()}


@pytest.mark.parametrize(("patients", "shown"), [(0, 0), (10, None), (11, 10), (13, 15)])
def test_counts_of_one_to_ten_are_hidden_and_the_rest_rounded(cast, patients, shown):
    add(cast.hospital, patients, "yes")
    add(cast.hospital, 40)
    assert published(TOTALS, "heart_attacks") == {(): shown}


@pytest.mark.parametrize("tally", [TOTALS, BY_SEX, follow_up(edges=FIVE_YEARS, by_period=True)])
def test_reading_a_few_patients_at_a_time_changes_no_figure_or_trace(cast, monkeypatch, tally):
    for hospital in (cast.hospital, cast.other_hospital, cast.hospital):
        add(hospital, 12, "yes", sex="male", birth_date="1950-05-05")
        add(hospital, 14, sex="female", birth_date="1961-05-05")
    at_once = protected(tally)
    monkeypatch.setattr("reports.protection.PATIENTS_AT_ONCE", 7)
    assert protected(tally) == at_once
    assert sum(cell["patients"].patients for cell in at_once.values()) == 78


def test_a_query_that_outgrows_memory_is_known_as_that(cast, settings, monkeypatch):
    settings.JOB_MEMORY_LIMIT_MB = 60
    monkeypatch.setattr("patients.warehouse.snapshot._engine", _engine.__wrapped__)
    with pytest.raises(MemoryError), open_snapshot(Gate.operator().scope(None, Use.CHARTS)) as snapshot:
        snapshot.rows("SELECT list(n)[1] FROM range(10000000) numbers(n)")


def test_a_rate_comes_from_the_rounded_counts(cast):
    add(cast.hospital, 23, "yes")
    add(cast.hospital, 119)
    assert values_of(protected(TOTALS))[()].attack_share.short == "17.9"
    assert [rounded(n) for n in (12, 12.5, 17, 18)] == [10, 15, 15, 20]


def test_a_count_is_hidden_where_only_a_few_are_missing_from_it(cast):
    add(cast.hospital, 40, "yes")
    add(cast.hospital, 10)
    assert published(TOTALS, "heart_attacks") == {(): None}


def test_a_few_unrecorded_outcomes_are_not_revealed_and_cost_no_rate(cast):
    add(cast.hospital, 20, "yes")
    add(cast.hospital, 30)
    add(cast.hospital, 9, attack="")
    cell = values_of(protected(TOTALS))[()]
    assert (cell["patients"], cell["attacks_known"], cell["heart_attacks"]) == (60, 60, 20)


def test_nothing_is_said_of_a_small_group_and_a_second_cell_is_hidden_with_it(cast):
    for sex, patients in {"female": 60, "male": 50, "other": 3, "unknown": 20}.items():
        add(cast.hospital, patients, sex=sex)
    assert published(BY_SEX) == {("female",): 60, ("male",): 50, ("other",): None, ("unknown",): None}
    assert set(values_of(protected(BY_SEX))["other",].values()) == {None}


def test_an_empty_cell_that_covers_a_small_one_looks_just_like_it(cast):
    for sex, patients in {"female": 60, "male": 50, "other": 3}.items():
        add(cast.hospital, patients, sex=sex)
    cells = values_of(protected(BY_SEX))
    assert cells["unknown",] == cells["other",]
    assert (cells["female",]["patients"], cells["male",]["patients"]) == (60, 50)


def test_half_of_a_ten_year_band_cannot_be_had_from_the_other_half(cast):
    for born, patients in {"1967-06-01": 4, "1962-06-01": 40, "1947-06-01": 2}.items():
        add(cast.hospital, patients, birth_date=born)
    cells = published(follow_up(edges=FIVE_YEARS))
    assert cells[50,] is cells[55,] is None


@pytest.mark.parametrize(("elsewhere", "shown"), [(0, 50), (1, None), (10, None), (11, 60)])
def test_a_hospital_cannot_subtract_its_own_patients(cast, elsewhere, shown):
    add(cast.hospital, 50, "yes")
    add(cast.other_hospital, elsewhere, "yes")
    add(cast.other_hospital, 30)
    assert published(TOTALS, "heart_attacks") == {(): shown}


def test_a_cell_keeps_its_value_until_more_than_ten_patients_have_changed_since_it_got_it(cast):
    add(cast.hospital, 42)
    table = protected(TOTALS)
    for added, shown in [(1, 40), (5, 40), (4, 40), (1, 55), (10, 55)]:
        add(cast.hospital, added)
        table = protected(TOTALS, table)
        assert table[()]["patients"].value == shown


@pytest.mark.parametrize(("joining", "shown"), [(6, 40), (7, 45)])
def test_patients_who_leave_a_cell_count_as_well_as_those_who_join(cast, joining, shown):
    women, men = add(cast.hospital, 42, sex="female"), add(cast.hospital, 60, sex="male")
    earlier = protected(BY_SEX)
    add(cast.hospital, 4, numbers=women[:4], sex="male")
    add(cast.hospital, joining, numbers=men[:joining], sex="female")
    assert published(BY_SEX, earlier=earlier)["female",] == shown


def test_one_more_patient_does_not_bring_a_hidden_cell_into_view(cast):
    add(cast.hospital, 10, "yes")
    add(cast.hospital, 40)
    earlier = protected(TOTALS)
    add(cast.hospital, 1, "yes")
    assert published(TOTALS, "heart_attacks", earlier) == {(): None}
