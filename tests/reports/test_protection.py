from importlib import import_module
from itertools import count

import pytest
from django.apps import apps
from django.db import connection

from hospitals.gate import Gate, Use
from patients.warehouse.snapshot import _engine, open_snapshot
from reports.cell_sums import cell_sums
from reports.models import Release
from reports.protection import Published, protect, published, read_memory, write_memory
from reports.tallies.follow_up import FIVE_YEARS, follow_up
from reports.tallies.followed import narrow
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
        narrow(snapshot)
        table = protect(tally, cell_sums(snapshot, tally), earlier or {})
    return read_memory(write_memory({"": table}))[""]


def shown(tally, measure="patients", earlier=None):
    return {key: cell[measure] for key, cell in published(tally, protected(tally, earlier)).items()}


@pytest.mark.parametrize(("patients", "values"), [(0, [None]), (10, [None]), (11, [10, 15]), (15, [15])])
def test_counts_of_ten_or_fewer_are_hidden_and_the_rest_rounded(cast, patients, values):
    add(cast.hospital, patients, "yes")
    add(cast.hospital, 40)
    assert shown(TOTALS, "heart_attacks")[()] in values


def test_rounding_goes_both_ways_by_a_secret_and_alike_for_the_same_patients(cast, settings):
    add(cast.hospital, 42, sex="female")
    seen = set()
    for secret in "abcdefghijklmnopqrstuvwxyz":
        settings.SECRET_KEY = secret
        seen.add((shown(TOTALS)[()], shown(BY_SEX)["female",]))
    assert seen == {(40, 40), (45, 45)}


@pytest.mark.parametrize("tally", [TOTALS, BY_SEX, follow_up(edges=FIVE_YEARS, by_period=True)])
def test_reading_a_few_patients_at_a_time_changes_no_figure_or_trace(cast, monkeypatch, tally):
    for hospital in (cast.hospital, cast.other_hospital, cast.hospital):
        add(hospital, 12, "yes", sex="male", birth_date="1950-05-05")
        add(hospital, 14, sex="female", birth_date="1961-05-05")
    at_once = protected(tally)
    monkeypatch.setattr("reports.cell_sums.PATIENTS_AT_ONCE", 7)
    assert protected(tally) == at_once
    assert sum(cell["patients"].patients for cell in at_once.values()) == 78


def test_a_query_that_outgrows_memory_is_known_as_that(cast, settings, monkeypatch):
    settings.JOB_MEMORY_LIMIT_MB = 60
    monkeypatch.setattr("patients.warehouse.snapshot._engine", _engine.__wrapped__)
    with pytest.raises(MemoryError), open_snapshot(Gate.operator().scope(None, Use.CHARTS)) as snapshot:
        snapshot.rows("SELECT list(n)[1] FROM range(10000000) numbers(n)")


def test_a_count_is_hidden_where_only_a_few_are_missing_from_it(cast):
    add(cast.hospital, 40, "yes")
    add(cast.hospital, 10)
    assert shown(TOTALS, "heart_attacks") == {(): None}


def test_a_few_unrecorded_outcomes_are_not_revealed_and_cost_no_rate(cast):
    add(cast.hospital, 20, "yes")
    add(cast.hospital, 31)
    add(cast.hospital, 9, attack="")
    cell = published(TOTALS, protected(TOTALS))[()]
    assert (cell["patients"], cell["attacks_known"], cell["heart_attacks"]) == (60, 60, 20)
    assert cell.attack_share.short == "33.3"


def test_many_unrecorded_outcomes_stay_out_of_the_denominator_beside_a_few_elsewhere(cast):
    add(cast.hospital, 30)
    add(cast.hospital, 50, attack="")
    add(cast.other_hospital, 27)
    add(cast.other_hospital, 3, attack="")
    assert shown(TOTALS, "attacks_known") == {(): 60}


def test_a_small_group_looks_like_an_empty_one_and_hides_no_other(cast):
    for sex, patients in {"female": 60, "male": 50, "other": 3}.items():
        add(cast.hospital, patients, sex=sex)
    cells = published(BY_SEX, protected(BY_SEX))
    assert cells["unknown",] == cells["other",]
    assert set(cells["other",].values()) == {None}
    assert (cells["female",]["patients"], cells["male",]["patients"]) == (60, 50)


def test_a_few_patients_make_no_row(cast):
    for born, patients in {"1967-06-01": 4, "1962-06-01": 40, "1947-06-01": 2}.items():
        add(cast.hospital, patients, birth_date=born)
    assert shown(follow_up(edges=FIVE_YEARS)) == {(55,): 40}


def test_person_years_are_rounded_by_about_five_patients_worth(cast):
    add(cast.hospital, 41, last_known_alive="2026-01-01")
    assert shown(TOTALS, "person_years")[()] in (225, 250)


@pytest.mark.parametrize(("elsewhere", "value"), [(0, 50), (1, None), (10, None), (15, 65)])
def test_a_hospital_cannot_subtract_its_own_patients(cast, elsewhere, value):
    add(cast.hospital, 50, "yes")
    add(cast.other_hospital, elsewhere, "yes")
    add(cast.other_hospital, 30)
    assert shown(TOTALS, "heart_attacks") == {(): value}


def test_a_cell_keeps_its_value_until_more_than_ten_patients_have_changed_since_it_got_it(cast):
    add(cast.hospital, 40)
    table = protected(TOTALS)
    for added, value in [(1, 40), (5, 40), (4, 40), (5, 55), (10, 55)]:
        add(cast.hospital, added)
        table = protected(TOTALS, table)
        assert table[()]["patients"].value == value


@pytest.mark.parametrize(("joining", "value"), [(6, 40), (9, 45)])
def test_patients_who_leave_a_cell_count_as_well_as_those_who_join(cast, joining, value):
    women, men = add(cast.hospital, 40, sex="female"), add(cast.hospital, 60, sex="male")
    earlier = protected(BY_SEX)
    add(cast.hospital, 4, numbers=women[:4], sex="male")
    add(cast.hospital, joining, numbers=men[:joining], sex="female")
    assert shown(BY_SEX, earlier=earlier)["female",] == value


def test_one_more_patient_does_not_bring_a_hidden_cell_into_view(cast):
    add(cast.hospital, 10, "yes")
    add(cast.hospital, 40)
    earlier = protected(TOTALS)
    add(cast.hospital, 1, "yes")
    assert shown(TOTALS, "heart_attacks", earlier) == {(): None}


def test_after_the_upgrade_zeros_are_hidden_and_cells_that_only_covered_others_are_freed(db):
    before = {"shown": Published(40, 42), "zero": Published(0), "small": Published(None, 3)}
    stored = write_memory({"sex": {("male",): before | {"cover": Published(None, 50)}}})
    Release.objects.create(title="Old", memory=stored)
    import_module("reports.migrations.0005_random_rounding").forget_second_cells(
        apps, connection.schema_editor()
    )
    assert read_memory(bytes(Release.objects.get().memory))["sex"]["male",] == before | {
        "zero": Published(None)
    }
