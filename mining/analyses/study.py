"""A study: the checked forms and the open snapshot that an analysis, or the training of a model, works on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from django.conf import settings as django_settings
from django.utils.module_loading import import_string

from core.errors import UserError
from jobs.run import Run
from mining.algorithms.confirmation import Comparison, is_held_out
from mining.algorithms.control import Control
from mining.analyses import phrases
from mining.analyses.forms import StudyForm
from mining.models import Analysis
from patients.warehouse.labels import Labels, label, label_as_far_as_followed
from patients.warehouse.outcomes import Outcome
from patients.warehouse.snapshot import Snapshot, open_snapshot


@dataclass
class Study:
    run: Run
    form: StudyForm
    snapshot: Snapshot  # Already narrowed to the cohort.
    earlier: Analysis | None  # The result that this one updates, if any.
    keeps_lost: bool = False  # Its labels hold those who were lost early too, to list them.

    def __post_init__(self) -> None:
        self.scope, self.catalogue = self.form.scope, self.snapshot.catalogue
        self.settings = self.form.settings_form.cleaned_data
        self.notes: list[str] = []  # Sentences for the top of the result page.
        self.score_name = ""  # Of the published score that `comparison` has, if any.
        self.no_score: str = phrases.NO_SCORE_FITS()  # Or else, why it has none.
        self.data_version = self.snapshot.data_version  # A search that reads more than the records renews it.

    @cached_property
    def labels(self) -> Labels:
        """For a kind with an outcome. A horizon that nobody stated shrinks to what follow-up supports."""
        form = self.form.outcome_form
        assert form is not None
        if form.cleaned_data["horizon_years"] is not None:
            return label(self.snapshot, form.outcome, keeps_lost=self.keeps_lost)
        labels = label_as_far_as_followed(self.snapshot, form.outcome)
        if labels.outcome.horizon_years != form.outcome.horizon_years:
            shorter = labels.outcome.describe(self.catalogue)
            self.notes.append(phrases.SHORTER_HORIZON(span=form.outcome.span, outcome=shorter))
        return labels

    @property
    def outcome(self) -> Outcome | None:
        """The one that the search asked about, if it asked."""
        return self.labels.outcome if "labels" in vars(self) else None

    @cached_property
    def scored_rows(self) -> pd.DataFrame:
        """The labelled patients, each with the `score` of the published equation that fits the outcome."""
        if self.labels.rows.event.all():
            self.notes.append(phrases.ALL_HAD_IT())
        found = import_string(django_settings.FITTING_SCORE)(self.snapshot, self.labels)
        if isinstance(found, str):
            self.no_score = found
            return self.labels.rows
        (self.score_name, risks), self.no_score = found, ""
        return self.labels.rows.assign(score=risks)

    @cached_property
    def comparison(self) -> Comparison:
        """Where everybody had the event, nothing can be confirmed, so nobody is held out."""
        rows = self.scored_rows
        return Comparison(rows, rows.event, self.held_out(rows) & (not rows.event.all()))

    def held_out(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows (with `patient` and `hospital`) are kept from the search, to confirm its results."""
        hospital = self.settings.get("confirm_at")
        if not hospital:
            half = is_held_out(rows.patient)
            return half & ~half.all()  # Somebody has to be searched.
        kept_back = (rows.hospital == hospital).to_numpy()
        if kept_back.all() or not kept_back.any():
            raise UserError("To confirm at one hospital, the cohort needs patients both there and elsewhere.")
        return kept_back

    def progress(self, stage: str, start: float, end: float) -> Callable[[float], None]:
        """Begins a stage, and gives the function that reports its share done."""
        self.run.progress(start, stage)
        return lambda share: self.run.progress(start + share * (end - start))

    def control(self, start: float = 0.3, end: float = 0.8) -> Control:
        """For a miner: its progress, its limit, and the news of a cancel."""
        return Control(django_settings.MINING_THREADS, progress=self.progress("Searching", start, end))


@contextmanager
def open_study(run: Run, form: StudyForm, earlier: Analysis | None = None) -> Iterator[Study]:
    """Checks the forms and reads the cohort's records, which takes the first fifth of the job's progress."""
    form.check()
    run.progress(0, "Reading the records")
    with open_snapshot(
        form.scope, form.cohort_form.cohort, lambda done: run.progress(0.2 * done)
    ) as snapshot:
        yield Study(run, form, snapshot, earlier)
