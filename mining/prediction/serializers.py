"""Models, risks and work lists as JSON, for the API and the commands alike."""

from typing import Any

from rest_framework import serializers

from mining.models import CalibrationCheck, Prediction, RiskModel, WorkList, WorkListEntry
from mining.prediction.card import card_for
from mining.prediction.services import LARGEST_LIST_SIZE, USUAL_LIST_SIZE
from mining.prediction.stages import RISKS, STAGES, stage_of
from mining.prediction.wording import INTENDED_USE


class RiskModelSerializer(serializers.ModelSerializer[RiskModel]):
    is_shared = serializers.BooleanField()
    cohort = serializers.DictField(source="cohort_data")
    outcome = serializers.DictField(source="outcome_data")

    class Meta:
        model = RiskModel
        fields = [
            *("id", "title", "hospital", "is_shared", "is_synthetic", "starter", "cohort", "outcome"),
            *("population", "auroc", "created_at", "activated_at", "data_version", "program_version"),
            "recalibrated_from",
        ]


class ModelCardSerializer(RiskModelSerializer):
    card = serializers.SerializerMethodField()
    intended_use = serializers.CharField(default=INTENDED_USE, read_only=True)

    class Meta(RiskModelSerializer.Meta):
        fields = [*RiskModelSerializer.Meta.fields, "card", "intended_use"]

    def get_card(self, model: RiskModel) -> dict[str, Any]:
        return card_for(self.context["gate"], model)


class TrainingSerializer(serializers.Serializer[Any]):
    """The outcome and the cohort. With nothing given: a first heart attack within ten years, in everybody."""

    risk = serializers.ChoiceField(
        list(RISKS), required=False, help_text="A stage's risk, in place of event, horizon_years and index."
    )
    event = serializers.CharField(required=False)
    horizon_years = serializers.FloatField(required=False)
    index = serializers.CharField(required=False)
    saved_cohort = serializers.IntegerField(required=False)
    date_from = serializers.DateField(required=False)
    date_to = serializers.DateField(required=False)
    age_min = serializers.IntegerField(required=False)
    age_max = serializers.IntegerField(required=False)
    sex = serializers.CharField(required=False)
    had_attack = serializers.BooleanField(required=False, allow_null=True)
    findings = serializers.ListField(required=False, child=serializers.CharField())
    hospitals = serializers.ListField(required=False, child=serializers.IntegerField())
    index_event = serializers.CharField(required=False)
    where = serializers.ListField(required=False, child=serializers.CharField())
    landmark_days = serializers.IntegerField(required=False)
    activate = serializers.BooleanField(default=False, help_text="Use it at once, if it beats guessing.")


class PredictionSerializer(serializers.ModelSerializer[Prediction]):
    class Meta:
        model = Prediction
        fields = ["model", "score", "day", "risk", "low", "high", "inputs", "first_shown_at"]


class ContributionSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    name = serializers.CharField()
    value = serializers.CharField()
    log_odds = serializers.FloatField(
        help_text="With baseline_log_odds, these add up to the risk's log-odds."
    )
    points = serializers.FloatField(help_text="The same total, shared out in percentage points.")
    note = serializers.CharField()


class MissingTestSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    name = serializers.CharField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class ScenarioSerializer(serializers.Serializer[Any]):
    change = serializers.CharField()
    risk = serializers.FloatField()


class VisitRiskSerializer(serializers.Serializer[Any]):
    when = serializers.CharField()
    risk = serializers.FloatField()
    low = serializers.FloatField()
    high = serializers.FloatField()


class EstimateSerializer(serializers.Serializer[Any]):
    model = serializers.IntegerField(source="model.pk")
    outcome = serializers.CharField(source="model.title")
    stage = serializers.CharField(help_text='The stage that the model is for, or "any".')
    outside = serializers.CharField(
        help_text="Why the model gives this patient no risk; empty if it gives one."
    )
    risk = serializers.FloatField(source="now.risk", allow_null=True)
    low = serializers.FloatField(source="now.low", allow_null=True)
    high = serializers.FloatField(source="now.high", allow_null=True)
    when = serializers.CharField(source="now.when", allow_null=True)
    data_from = serializers.CharField(allow_null=True, help_text="The newest data behind the risk.")
    is_stale = serializers.BooleanField()
    drift = serializers.CharField(
        source="drift.verdict",
        allow_null=True,
        help_text="How the model has drifted at this hospital, or null.",
    )
    baseline = serializers.FloatField(allow_null=True)
    baseline_log_odds = serializers.FloatField(allow_null=True)
    contributions = ContributionSerializer(many=True)
    unseen = serializers.ListField(child=serializers.CharField())
    missing_tests = MissingTestSerializer(many=True)
    scenarios = ScenarioSerializer(many=True)
    history = VisitRiskSerializer(many=True)


class ScoreSerializer(serializers.Serializer[Any]):
    key = serializers.CharField()
    name = serializers.CharField()
    outcome = serializers.CharField()
    stage = serializers.CharField()
    risk = serializers.FloatField(allow_null=True)
    points = serializers.IntegerField(allow_null=True)
    note = serializers.CharField()
    assumed = serializers.ListField(
        child=serializers.CharField(), help_text="What nobody recorded, and the score took to be absent."
    )
    disagreement = serializers.CharField(help_text="Why it is far from the model's risk, if it is.")


class AssessmentSerializer(serializers.Serializer[Any]):
    patient = serializers.IntegerField(source="patient.pk")
    stage = serializers.ChoiceField(list(STAGES), allow_null=True, help_text="Null for a patient who died.")
    estimates = EstimateSerializer(many=True)
    scores = ScoreSerializer(many=True)
    intended_use = serializers.CharField(default=INTENDED_USE, read_only=True)


class WhatIfSerializer(serializers.Serializer[Any]):
    model = serializers.IntegerField()
    values = serializers.DictField(child=serializers.CharField(), help_text='Such as {"sbp": "130 mmHg"}.')


class ScoringSerializer(serializers.Serializer[Any]):
    model = serializers.IntegerField(default=None, help_text="The default is the hospital's leading model.")
    size = serializers.IntegerField(default=USUAL_LIST_SIZE, min_value=1, max_value=LARGEST_LIST_SIZE)


class WorkListSerializer(serializers.ModelSerializer[WorkList]):
    outcome = serializers.CharField(source="model.title")
    stage = serializers.SerializerMethodField()
    intended_use = serializers.CharField(default=INTENDED_USE, read_only=True)

    class Meta:
        model = WorkList
        fields = [
            *("id", "hospital", "model", "outcome"),
            *("scored_at", "scored", "left_out", "bands", "stage", "stale", "intended_use"),
        ]

    def get_stage(self, work_list: WorkList) -> str:
        return stage_of(work_list.model.outcome)


class WorkListEntrySerializer(serializers.ModelSerializer[WorkListEntry]):
    record_number = serializers.CharField(source="patient.record_number")
    when = serializers.CharField()
    data_from = serializers.CharField()

    class Meta:
        model = WorkListEntry
        fields = [
            *("rank", "patient", "record_number", "when", "age", "risk", "low", "high", "reasons"),
            *("data_from", "is_stale"),
        ]


class CalibrationCheckSerializer(serializers.ModelSerializer[CalibrationCheck]):
    has_drifted = serializers.BooleanField()

    class Meta:
        model = CalibrationCheck
        fields = ["model", "hospital", "checked_at", "verdict", "has_drifted", "figures"]


class RecalibrationSerializer(serializers.Serializer[Any]):
    cohort = serializers.DictField(default=dict, help_text="The filters of a cohort, or its saved_cohort.")
