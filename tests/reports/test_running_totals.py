"""Figures that are updated from the changed patients equal those that are counted anew."""

from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from random import Random
from uuid import uuid4

import pytest
from django.utils import timezone

from core.errors import UserError
from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from patients.models import Batch, Patient, Submission
from patients.records.delete import delete_patient
from patients.records.merge import merge_patients, undo_merge
from patients.records.read import read_record
from patients.records.save import save_record
from patients.records.undo import undo_for_patients
from patients.records.verification import submit, verify
from patients.warehouse import running_totals, stored_totals
from patients.warehouse.cohort_counts import count_steps
from patients.warehouse.cohorts import EVERYBODY, Cohort
from patients.warehouse.erase import erase_patient
from patients.warehouse.quality import completeness
from patients.warehouse.saved_cohorts import list_patients
from patients.warehouse.snapshot import Holdings
from reports.audit.deaths import deaths_by
from reports.audit.delays import DELAYS, spread_by
from reports.audit.engine import ALL, open_audit
from reports.audit.signals import Watch
from reports.figures import live_figures
from reports.narrowing import EVERYTHING, AgeBand, Narrowing
from reports.tallies import case_mix, fatality, live, measurements, risk_factors
from reports.tallies.follow_up import FIVE_YEARS, TEN_YEARS, follow_up
from reports.tallies.grades import grade_tally
from reports.tallies.pivot import DISCHARGE, crossed
from reports.tallies.totals import TOTALS
from tests.fixtures.records import add_patient, entries

OPERATOR = Gate.operator()


@pytest.fixture
def recounts(monkeypatch, settings, tmp_path):
    """Grows whenever all the records are opened."""
    settings.SNAPSHOT_ROOT = tmp_path / "kept"
    opened, open_all = [], Holdings.open
    monkeypatch.setattr(Holdings, "open", lambda *arguments: opened.append(1) or open_all(*arguments))
    return opened


def charted(scope, cohort=EVERYBODY, narrowing=EVERYTHING):
    with live_figures(scope, cohort, narrowing=narrowing) as figures:
        sbp = figures.catalogue["sbp"]
        tallies = [TOTALS, follow_up(edges=TEN_YEARS, by_period=True), measurements.by_year(sbp)]
        if cohort == EVERYBODY:
            tallies += [grade_tally(sbp), risk_factors.first_attacks(figures.catalogue, True)]
            tallies += [fatality.case_fatality(30), case_mix.expected_deaths()]
            tallies += [crossed(figures.catalogue, DISCHARGE, "sbp", "sex")]
        return [list(figures.cells(tally).items()) for tally in tallies]


def audited(scope):
    with open_audit(scope) as audit:
        drifts = {
            hospital: [each.tolist() for each in (drift.days, drift.died, drift.risks)]
            for hospital, drift in Watch(audit)._drifts.items()
        }
        spreads = spread_by(audit, DELAYS["onset_to_door"], "sex")
        counts = audit.counts_by("hospital")
        return (
            audit.admissions,
            audit.span,
            counts,
            audit.lacking(ALL[0]),
            deaths_by(audit, "sex"),
            spreads,
            drifts,
        )


def changes(cast, random):
    """Makes one kind of change after another, and says whether it needs a recount."""
    doctor = Gate(cast.doctor)

    def anybody(hospital=cast.hospital):
        admitted = Patient.objects.filter(hospital=hospital, state="active", attacks__gt=0, is_dead=False)
        return random.choice(admitted.order_by("pk"))

    def correct(patient):
        record = read_record(patient.pk)
        numbers = [entry for entry in record.entries.values() if entry.variable in ("sbp", "heart_rate")]
        answers = [entry for entry in record.entries.values() if entry.variable in ("onset_at", "smoking")]
        edits = [entry._replace(value=entry.value + 20, text=str(entry.value + 20)) for entry in numbers]
        save_record(
            OPERATOR, patient, [*edits, *(entry.removal() for entry in answers), *entries(sex="other")]
        )

    visits = {"2020-03-04": {"sbp": "180 mmHg"}, "2021-05-06": {"heart_attack": "stemi"}}
    newcomer = add_patient(cast.hospital, "new", visits, sex="female", birth_date="1948-01-02")
    correct(anybody())
    edit = Batch.objects.latest("pk")
    correct(anybody(cast.other_hospital))
    add_patient(cast.practice, "unverified", visits)
    yield False
    undo_for_patients(doctor, edit)
    save_record(doctor, newcomer, entries(death_date="2021-05-09"))
    while not Batch.objects.filter(kind=Batch.Kind.MERGE).exists():
        with suppress(UserError):  # Two records may contradict each other.
            merge_patients(doctor, anybody().pk, anybody().pk)
    yield False
    undo_merge(doctor, Batch.objects.get(kind=Batch.Kind.MERGE))
    delete_patient(doctor, anybody().pk)
    yield False
    submit(Gate(cast.independent), cast.practice)
    verify(Gate(cast.site_admin), Submission.objects.all())
    yield True
    correct(leaving := anybody())
    erase_patient(doctor, leaving.pk)
    yield True


def test_after_any_change_the_figures_are_those_of_a_recount(cast, recounts, settings, tmp_path):
    random = Random(seed := 5)
    for number, hospital in enumerate((cast.hospital, cast.other_hospital)):
        fill_hospital(hospital, 80, seed + number, lean=True)
    add_patient(cast.practice, visits={"2019-01-01": {"sbp": "130 mmHg"}})
    pooled, own = Gate(cast.site_admin).scope(None, Use.CHARTS), OPERATOR.scope(cast.hospital.pk, Use.CHARTS)
    ids = list(Patient.objects.filter(hospital=cast.hospital).values_list("pk", flat=True))
    listed = list_patients(own, "test", "Listed", ids, looks_ahead=False)
    cohort = Cohort(index_event="first_attack", age_min=40, patient_list=listed.pk)

    def figures():
        return {
            "charts": charted(pooled),
            "audit": audited(pooled),
            "cohort": charted(own, cohort, Narrowing(band=AgeBand(60))),
            "steps": count_steps(own, Cohort(findings=("sbp:high",), had_attack=True)),
            "completeness": completeness(Gate(cast.doctor), cast.hospital),
        }

    before = figures()
    for needs_recount in changes(cast, random):
        recounts.clear()
        updated = figures()
        assert bool(recounts) == needs_recount
        settings.SNAPSHOT_ROOT = tmp_path / uuid4().hex
        for name, recounted in figures().items():
            assert updated[name] == recounted, name
        assert updated != before
        settings.SNAPSHOT_ROOT, before = tmp_path / "kept", updated


def total(hospital, tally=TOTALS):
    with live_figures(OPERATOR.scope(hospital.pk, Use.CHARTS)) as figures:
        return figures.total(tally)["patients"]


def test_a_new_day_brings_in_heart_attacks_without_a_recount(cast, recounts, monkeypatch):
    add_patient(cast.hospital, visits={str(date.today() - timedelta(28)): {"heart_attack": "stemi"}})
    assert total(cast.hospital, fatality.case_fatality(30)) == 0
    later = timezone.now() + timedelta(4)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert total(cast.hospital, fatality.case_fatality(30)) == len(recounts) == 1


def test_a_page_shows_one_version_while_others_save(cast, recounts):
    add_patient(cast.hospital, "1")
    with live_figures(OPERATOR.scope(cast.hospital.pk, Use.CHARTS)) as figures:
        add_patient(cast.hospital, "2")
        assert total(cast.hospital) == 2
        assert figures.total(TOTALS)["patients"] == 1
        assert sum(cell["patients"] for cell in figures.cells(follow_up(by_period=True)).values()) == 1
    assert total(cast.hospital) == 2


def test_totals_survive_damage_a_restore_and_a_large_import(cast, recounts, tmp_path, monkeypatch):
    add_patient(cast.hospital, "1")
    total(cast.hospital)
    (file,) = tmp_path.glob("kept/*/totals/*")
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole[:-30] + bytes([whole[-30] ^ 1]) + whole[-29:]):
        file.write_bytes(damaged)
        assert total(cast.hospital) == 1
    ((hospital, version, _),), table = stored_totals.read(file)
    of_another_past = stored_totals.Stored(
        [(hospital, version, "2001-01-01 00:00:00+00:00")], table.slice(0, 0)
    )
    stored_totals.write(file, of_another_past)
    assert total(cast.hospital) == 1
    monkeypatch.setattr(running_totals, "MOST_CHANGED", 1)
    for number in "23":
        add_patient(cast.hospital, number)
    assert (total(cast.hospital), len(recounts)) == (3, 6)


def test_an_erased_patient_is_in_no_total_even_one_written_meanwhile(cast, recounts, tmp_path, monkeypatch):
    monkeypatch.setattr("patients.warehouse.files.WAIT_FOR_READERS_SECONDS", 0)
    erased = add_patient(cast.hospital)
    with live_figures(Gate(cast.site_admin).scope(None, Use.CHARTS)) as figures:
        assert figures.total(TOTALS)["patients"] == total(cast.hospital) == 1
        assert len(list(tmp_path.glob("kept/*/totals/*"))) == 2
        erase_patient(Gate(cast.doctor), erased.pk)
        figures.cells(follow_up(by_period=True))
    assert not list(tmp_path.glob("kept/*/totals/*"))
    assert total(cast.hospital) == 0


def test_pooled_counts_are_those_of_the_rows_that_a_release_reads(cast):
    fill_hospital(cast.hospital, 60, 3, lean=True)
    add_patient(cast.hospital, "undated", {None: {"heart_attack": "yes"}}, death_date="2020-01-01")
    tallies = [follow_up(by_period=True), follow_up(edges=FIVE_YEARS, by_sex=True, by_period=True)]
    with live_figures(OPERATOR.scope(cast.hospital.pk, Use.CHARTS)) as figures:
        for tally in [*tallies, grade_tally(figures.catalogue["sbp"])]:
            if tally.prepare:
                tally.prepare(figures.totals.snapshot)
            pooled, one_by_one = (
                figures.cells(tally),
                live.count(figures.totals, replace(tally, count_live=None)),
            )
            assert list(pooled) == list(one_by_one)
            for key, cell in one_by_one.items():
                assert {name: pooled[key][name] for name in cell} == pytest.approx(cell, abs=1e-6)
