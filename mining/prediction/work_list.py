"""Scores all of a hospital's patients, and stores those at highest risk as a work list."""

import numpy as np
import pandas as pd
from django.db import transaction
from django.utils import timezone

from hospitals.gate import Gate, Scope
from jobs.run import Run
from mining.algorithms.bayes.terms import PatternTerm
from mining.models import RiskModel, WorkList, WorkListEntry
from mining.prediction.explanation import reads_treatment
from mining.prediction.features import IndexVisits
from mining.prediction.predictions import predict, store
from mining.prediction.scoring import data_ages, risks_or_reasons
from mining.prediction.wording import name_of, value_of
from patients.catalogue.current import Catalogue
from patients.models import Patient
from patients.records.dates import today_in
from patients.warehouse.snapshot import open_snapshot

BANDS = {
    "Under 5%": 0,
    "5% to under 10%": 0.05,
    "10% to under 20%": 0.1,
    "20% to under 50%": 0.2,
    "50% or more": 0.5,
}
MOST_PER_DOCTOR = 100
MOST_REASONS = 3
SMALLEST_REASON = 0.05  # In log-odds.


def score_hospital(run: Run, gate: Gate, scope: Scope, model: RiskModel, size: int) -> WorkList:
    """Keeps the `size` highest risks, and after them as many of those that rest on stale data.

    Each doctor's own highest are kept too, however far down the hospital's ranking they are.
    """
    hospital = scope.hospitals[0]
    with open_snapshot(
        scope, progress=lambda share: run.progress(0.2 * share, "Reading the records")
    ) as snapshot:
        everybody = risks_or_reasons(
            model, snapshot, progress=lambda share: run.progress(0.2 + 0.6 * share, "Scoring")
        )
        run.progress(0.8, "Listing the highest risks")
        scored = IndexVisits(snapshot, everybody[everybody["reason"] == ""])
        rows = scored.rows.join(data_ages(model, scored, today_in(hospital.time_zone)))
        ranked = rows.sort_values(["is_stale", "risk"], ascending=[True, False])
        cared_for = Patient.objects.visible_to(gate).filter(hospital=hospital, doctor__isnull=False)
        top = IndexVisits(snapshot, _highest(ranked, size, dict(cared_for.values_list("pk", "doctor_id"))))
        predictions = predict(gate, model, top.rows, top.features)
        reasons = _main_reasons(model, top.features, snapshot.catalogue, hospital.usual_units)
    counts = np.histogram(rows["risk"], [*BANDS.values(), 1])[0].tolist()
    summary = {
        "scored_at": timezone.now(),
        "ledger_version": snapshot.versions.get(hospital.pk, 0),
        "scored": len(rows),
        "stale": int(rows["is_stale"].sum()),
        "left_out": everybody["reason"].value_counts().drop("", errors="ignore").to_dict(),
        "bands": [{"risk": band, "patients": count} for band, count in zip(BANDS, counts, strict=True)],
    }
    with transaction.atomic():
        run.hold()
        work_list, _ = WorkList.objects.update_or_create(hospital=hospital, model=model, defaults=summary)
        work_list.entries.all().delete()
        # Nothing may be stored of a patient who was erased while the job ran.
        present = Patient.objects.only("pk").in_bulk(top.rows["patient"].tolist())
        store([prediction for prediction in predictions if prediction.patient_id in present])
        entries = []
        for one, row, words in zip(predictions, top.rows.itertuples(), reasons, strict=True):
            entry = WorkListEntry(work_list=work_list, patient_id=one.patient_id, day=one.day)
            entry.rank, entry.is_for_doctor = row.rank, row.is_for_doctor
            entry.risk, entry.low, entry.high = one.risk, one.low, one.high
            entry.age, entry.reasons = None if pd.isna(row.age) else row.age, words
            entry.data_day, entry.is_stale = None if pd.isna(row.data_day) else row.data_day, row.is_stale
            if one.patient_id in present:
                entries.append(entry)
        WorkListEntry.objects.bulk_create(entries, batch_size=500)
    return work_list


def _highest(ranked: pd.DataFrame, size: int, doctors: dict[int, int | None]) -> pd.DataFrame:
    is_lower = ranked.groupby("is_stale").cumcount() >= size
    doctor = ranked["patient"].map(doctors).fillna(0)
    is_own_highest = (doctor > 0) & (ranked.groupby(["is_stale", doctor]).cumcount() < MOST_PER_DOCTOR)
    numbered = ranked.assign(rank=np.arange(len(ranked)) + 1, is_for_doctor=is_lower)
    return numbered[~is_lower | is_own_highest]


def _main_reasons(
    model: RiskModel, features: pd.DataFrame, catalogue: Catalogue, units: dict[str, str]
) -> list[list[str]]:
    terms, contributions = model.scorecard.terms, model.scorecard.explain(features).contributions.to_numpy()
    contributions = np.where([reads_treatment(term, catalogue) for term in terms], 0, contributions)
    values = {key: column.tolist() for key, column in features.items()}

    def words(row: int, position: int) -> str:
        key = terms[position].name
        if isinstance(terms[position], PatternTerm):
            return key
        return f"{name_of(key, catalogue)}: {value_of(key, values[key][row], catalogue, units)}"

    return [
        [words(row, position) for position in largest if contributions[row, position] >= SMALLEST_REASON]
        for row, largest in enumerate((-contributions).argsort(axis=1)[:, :MOST_REASONS])
    ]
