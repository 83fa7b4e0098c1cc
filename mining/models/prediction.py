"""The tables of risk models, the predictions that were shown, and work lists."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from patients.models import Patient
from patients.records.dates import EXACT, RELATIVE, When
from patients.records.values import OLDEST_AGE
from patients.warehouse.cohorts import Cohort
from patients.warehouse.outcomes import AT_FIRST_ATTACK, DEATH, DEATH_IN_HOSPITAL, FIRST_ATTACK, Outcome

if TYPE_CHECKING:
    from mining.algorithms.bayes.scorecard import Scorecard

# A model that learnt only "not now" counts these answers as that one.
BROADER_ANSWERS = {"smoking": {"never": "not_current", "former": "not_current"}}
# Event, index and days. Records without dates put two questions in other words.
Question = tuple[str, str, int]
_SAME_QUESTIONS = {
    (DEATH, AT_FIRST_ATTACK, 0): (DEATH_IN_HOSPITAL, AT_FIRST_ATTACK, 0),
    ("dead_at_30_days", AT_FIRST_ATTACK, 0): (DEATH, AT_FIRST_ATTACK, 30),
}


def question_of(outcome: Outcome) -> Question:
    asked = (outcome.event, outcome.index, outcome.horizon_days)
    return _SAME_QUESTIONS.get(asked, asked)


def when_of(patient: Patient, day: int | None) -> When:
    return When() if day is None else When(EXACT if patient.is_calendar else RELATIVE, day)


class RiskModelQuerySet(models.QuerySet["RiskModel"]):
    def visible_to(self, gate: Gate) -> "RiskModelQuerySet":
        """One's own results, and the shared models that a site admin has activated."""
        if not gate.allows(Use.ANALYSES):
            return self.none()
        shared = self.filter(verified_only=True, activated_at__isnull=False)
        return gate.results(self, Use.ANALYSES) | shared  # type: ignore[return-value]

    def able_to_score(self, hospital: Hospital | None) -> "RiskModelQuerySet":
        """Shared models and the hospital's own. One that learnt from made-up patients scores no real one."""
        if hospital is None:
            return self.filter(verified_only=True)
        usable = self.filter(models.Q(verified_only=True) | models.Q(hospital=hospital))
        return usable if hospital.is_synthetic else usable.filter(is_synthetic=False)

    def in_use_at(self, hospital: Hospital | None) -> list["RiskModel"]:
        """For each outcome and kind of patient, the hospital's own model activated last, or else the shared.

        A model for everybody comes before those for fewer.
        """
        activated = self.able_to_score(hospital).filter(activated_at__isnull=False)
        ranked = activated.order_by("-verified_only", "activated_at").defer("card", "scorecard_data")
        # Across hospitals, a synthetic model does not displace the one that real hospitals use.
        latest = {(m.question, m.audience, m.is_synthetic and not hospital): m for m in ranked}.values()
        return sorted(
            latest,
            key=lambda model: (
                bool(model.starter),
                model.outcome.event != FIRST_ATTACK,
                model.specificity,
                -model.pk,
            ),
        )


class RiskModel(models.Model):
    """A trained model and its card. Training again makes a new row, whose id is its version."""

    title = models.CharField(max_length=300, help_text="What it predicts.")
    hospital = models.ForeignKey(Hospital, null=True, on_delete=models.PROTECT, related_name="+")
    verified_only = models.BooleanField(help_text="Made by a site admin, in the form that may be shared.")
    is_synthetic = models.BooleanField()
    starter = models.CharField(max_length=40, blank=True, help_text="Set if it came with the installation.")
    recalibrated_from = models.ForeignKey("self", null=True, on_delete=models.PROTECT, related_name="+")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+"
    )
    job_id = models.UUIDField(
        null=True, unique=True, help_text="So that a job which runs twice stores one model."
    )
    created_at = models.DateTimeField(default=timezone.now)
    activated_at = models.DateTimeField(null=True)

    cohort_data = models.JSONField()
    outcome_data = models.JSONField()
    data_version = models.CharField(max_length=40)
    program_version = models.CharField(max_length=40)
    population = models.JSONField(help_text="The ages and sexes that it has seen, and the findings it needs.")
    scorecard_data = models.JSONField()
    card = models.JSONField()
    auroc = models.FloatField()

    objects = RiskModelQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Model {self.pk}: {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("risk-model", "mining.prediction.urls", args=[self.pk])  # As for an Analysis.

    @property
    def is_shared(self) -> bool:
        return self.verified_only

    @property
    def lineage(self) -> list["RiskModel"]:
        """This model, then the one that it was recalibrated from, and so on to the one that was trained."""
        return [self, *(self.recalibrated_from.lineage if self.recalibrated_from else [])]

    @property
    def beats_guessing(self) -> bool:
        return self.card["overall"]["auroc"]["low"] > 0.5

    @property
    def origin(self) -> str:
        if self.starter:
            return "Starter model"
        return "Shared model" if self.is_shared else f"{self.hospital}'s own"

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.from_json(self.cohort_data)

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(**self.outcome_data)

    @property
    def question(self) -> Question:
        return question_of(self.outcome)

    @property
    def audience(self) -> Cohort:
        """The patients that it is for, whichever years and hospitals it learnt from."""
        cohort, sexes = self.cohort, self.population["sexes"]
        sex = cohort.sex or (sexes[0] if len(sexes) == 1 else "")
        return replace(cohort, hospitals=(), date_from=None, date_to=None, had_attack=None, sex=sex)

    @property
    def specificity(self) -> tuple[int, int]:
        """Greater for a model of fewer patients: how many limits it has, and how narrow its ages are."""
        who = self.audience
        limits = [who.sex, who.age_min or who.age_max, *who.conditions]
        return sum(map(bool, limits)), (who.age_min or 0) - (who.age_max or OLDEST_AGE)

    @cached_property
    def scorecard(self) -> "Scorecard":
        from mining.algorithms.bayes.scorecard import Scorecard

        return Scorecard.from_json(self.scorecard_data).with_narrower_levels(BROADER_ANSWERS)


class Prediction(models.Model):
    """A risk that somebody was shown, with all that is needed to work it out again."""

    model = models.ForeignKey(
        RiskModel, null=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )
    score = models.CharField(max_length=40, blank=True, help_text="The published score, if it is no model's.")
    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField(null=True, help_text="The visit that it is for.")
    inputs = models.JSONField()
    fingerprint = models.CharField(max_length=32, help_text="Of the day and inputs: a repeat adds no row.")
    risk = models.FloatField()
    low = models.FloatField()  # A published score claims no precision, so its limits are 0 and 1.
    high = models.FloatField()
    first_shown_at = models.DateTimeField(default=timezone.now)
    first_shown_to = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+", db_index=False
    )

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["patient", "model", "fingerprint"], name="prediction_unique"),
            models.UniqueConstraint(
                fields=["patient", "score", "fingerprint"],
                condition=models.Q(model=None),
                name="score_unique",
            ),
        ]

    def __str__(self) -> str:
        return f"Prediction {self.pk}"

    @property
    def when(self) -> When:
        return when_of(self.patient, self.day)


class WorkList(models.Model):
    """A hospital's patients at highest risk by one model, when they were last scored."""

    hospital = models.ForeignKey(Hospital, on_delete=models.PROTECT, related_name="+", db_index=False)
    model = models.ForeignKey(RiskModel, on_delete=models.PROTECT, related_name="+")
    scored_at = models.DateTimeField(default=timezone.now)
    ledger_version = models.IntegerField(default=0)
    scored = models.IntegerField(default=0)
    left_out = models.JSONField(default=dict, help_text="Patients outside the model's population, by reason.")
    bands = models.JSONField(default=list, help_text="Patients in each band of risk.")
    stale = models.IntegerField(default=0, help_text="Those of the scored whose data is old.")

    class Meta:
        ordering = ["-scored_at"]
        constraints = [models.UniqueConstraint(fields=["hospital", "model"], name="work_list_unique")]

    def __str__(self) -> str:
        return f"Work list {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("work-list", query={"hospital": self.hospital_id, "model": self.model_id})


class WorkListEntry(models.Model):
    work_list = models.ForeignKey(WorkList, on_delete=models.CASCADE, related_name="entries", db_index=False)
    patient = models.ForeignKey(Patient, on_delete=models.CASCADE, related_name="+")
    rank = models.IntegerField()
    day = models.IntegerField(null=True)
    age = models.SmallIntegerField(null=True)
    risk = models.FloatField()
    low = models.FloatField()
    high = models.FloatField()
    reasons = models.JSONField(help_text="The findings that raise the risk most, in words.")
    data_day = models.IntegerField(null=True, help_text="The day of the newest data behind the risk.")
    is_stale = models.BooleanField(default=False)
    is_for_doctor = models.BooleanField(default=False, help_text="High only among its doctor's patients.")

    class Meta:
        ordering = ["rank"]
        constraints = [models.UniqueConstraint(fields=["work_list", "rank"], name="work_list_rank_unique")]

    def __str__(self) -> str:
        return f"Rank {self.rank}"

    @property
    def data_from(self) -> When:
        return when_of(self.patient, self.data_day)

    @property
    def when(self) -> When:
        return when_of(self.patient, self.day)
