"""Serializers for patients, visits and outcomes. They check the structure; the forms check the values."""

from collections.abc import Mapping
from typing import Any

from drf_spectacular.utils import extend_schema_field, extend_schema_serializer
from rest_framework import serializers

from core.shortcuts import LARGEST_ID
from patients.models.variable import NO, YES

MOST_VALUES = 1000
_DATE = "YYYY-MM-DD or, in a record that counts days since entry, that number."
_VERSION = (
    "The version that you read. If somebody changed the same visit or details since, the answer is 409. "
    "Without it, so is the answer to a PATCH that would replace somebody else's value."
)


class StrictSerializer(serializers.Serializer[Any]):
    """A misspelt field is refused, since ignoring it would lose its value."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := set(data) - set(self.fields)):
            raise serializers.ValidationError({name: ["There is no such field."] for name in sorted(unknown)})
        return super().to_internal_value(data)


def text(help_text: str | None = None, **options: Any) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text=help_text, **options
    )


def version() -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=1, max_value=10**9, help_text=_VERSION)


@extend_schema_field({"oneOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]})
class ValueField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        return (YES if data else NO) if isinstance(data, bool) else super().to_internal_value(data)


class ValueSerializer(StrictSerializer):
    id = serializers.CharField(read_only=True)
    variable = serializers.CharField(max_length=120, help_text="A catalogue key, `age` or `heart_attack`.")
    value = ValueField(allow_null=True, help_text='As typed: 6.2, "6,2", "<5", "yes". Null removes it.')
    unit = text("Needed wherever the variable has several.", max_length=30)
    time = text("HH:MM. It tells several results of one day apart.")
    until = text("When a condition or treatment ended.")
    source_id = text("The sender's own id of this result.")
    confirmed = serializers.BooleanField(
        write_only=True, default=False, help_text="An unlikely value is right."
    )
    comparator = serializers.CharField(read_only=True)
    canonical_value = serializers.FloatField(read_only=True, allow_null=True)
    canonical_unit = serializers.CharField(read_only=True)
    grade = serializers.CharField(read_only=True, allow_null=True)


class ObservationSerializer(ValueSerializer):
    date = text(_DATE)


class VisitSerializer(StrictSerializer):
    id = serializers.CharField(read_only=True)
    date = text(_DATE)
    date_in_words = serializers.CharField(read_only=True, help_text="Also for an estimated or unknown date.")
    kind = serializers.CharField(read_only=True, help_text="clinic_visit, admission, follow_up or results.")
    is_visit = serializers.BooleanField(read_only=True, help_text="False for a day with results alone.")
    age = serializers.IntegerField(read_only=True, allow_null=True)
    values = ValueSerializer(many=True, required=False, max_length=MOST_VALUES)  # type: ignore[call-arg]
    derived = ValueSerializer(many=True, read_only=True, help_text="BMI and eGFR, where they were not given.")
    version = version()


class DetailsSerializer(StrictSerializer):
    record_number = text()
    given_name = text()
    family_name = text()
    sex = text("female, male, other or unknown.")
    birth_date = text("YYYY-MM-DD. Null where it is estimated or unknown.")
    age = text("In place of an unknown birth date.", write_only=True)
    age_on = text("The date of that age. The default is today.", write_only=True)
    doctor = serializers.IntegerField(required=False, allow_null=True, help_text="The id of a doctor there.")


class ListedPatientSerializer(DetailsSerializer):
    id = serializers.IntegerField(read_only=True)
    hospital = serializers.IntegerField(read_only=True)
    state = serializers.CharField(read_only=True, help_text="active, deleted or merged.")
    estimated_birth_year = serializers.IntegerField(read_only=True, allow_null=True)
    last_visit = serializers.CharField(read_only=True, allow_null=True)
    followed_to = serializers.CharField(read_only=True, allow_null=True)
    heart_attacks = serializers.IntegerField(read_only=True)
    has_died = serializers.BooleanField(read_only=True)


class PatientSerializer(ListedPatientSerializer):
    merged_into = serializers.IntegerField(read_only=True, allow_null=True)
    version = version()


class NewPatientSerializer(DetailsSerializer):
    visit = VisitSerializer(required=False, help_text="A first visit, saved with the patient or not at all.")
    is_not_duplicate = serializers.BooleanField(default=False, help_text="Register despite similar records.")


@extend_schema_serializer(many=False)
class PatientPageSerializer(StrictSerializer):
    next = serializers.URLField(allow_null=True)
    results = ListedPatientSerializer(many=True)


class MatchSerializer(StrictSerializer):
    patient = ListedPatientSerializer()
    reason = serializers.CharField()


class AttackSerializer(StrictSerializer):
    date = text(_DATE)
    type = serializers.CharField(default="unspecified", help_text="stemi, nstemi or unspecified.")


class OutcomesSerializer(StrictSerializer):
    last_known_alive = text(_DATE)
    followed_for_heart_attack = text("Every heart attack up to this date is recorded.")
    heart_attacks = AttackSerializer(many=True, required=False, max_length=100, help_text="The whole list.")  # type: ignore[call-arg]
    has_died = serializers.BooleanField(required=False, help_text="False takes a death back.")
    death_date = text(_DATE)
    death_cause = text("mi, other_cardiac, stroke, other or unknown.")
    death_code = text("ICD-10.")
    version = version()


class FollowUpSerializer(StrictSerializer):
    date = text("The default is today.")


class OtherPatientSerializer(StrictSerializer):
    other = serializers.IntegerField(min_value=1, max_value=LARGEST_ID)


class MergeSerializer(OtherPatientSerializer):
    take_from_other = serializers.ListField(
        child=serializers.CharField(),
        default=list,
        help_text="Ids of disagreements that the other record wins.",
    )


class DisagreementSerializer(StrictSerializer):
    id = serializers.CharField()
    what = serializers.CharField()
    date = serializers.CharField()
    kept = serializers.CharField()
    other = serializers.CharField()


class ErasureSerializer(StrictSerializer):
    record_number = serializers.CharField(help_text="The patient's own, as a safeguard.")


class RevertSerializer(StrictSerializer):
    version = serializers.IntegerField()


class RecordChangeSerializer(StrictSerializer):
    variable = serializers.CharField()
    date = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()
    source = serializers.CharField(help_text="form, import, message or note. Blank for a removal.")  # type: ignore[assignment]
    encounter = serializers.CharField(help_text="In words.")
    encounter_id = serializers.CharField(allow_null=True, help_text="Its id under visits/.")


class StayedSerializer(StrictSerializer):
    variable = serializers.CharField()
    date = serializers.CharField()
    value = serializers.CharField()


class RevertedSerializer(PatientSerializer):
    stayed = StayedSerializer(many=True, help_text="What was changed since that step, and so stays.")


class HistoryStepSerializer(StrictSerializer):
    version = serializers.IntegerField(source="batch.number")
    kind = serializers.CharField(source="batch.kind")
    at = serializers.DateTimeField(source="batch.written_at")
    author = serializers.CharField(source="batch.author", allow_null=True)
    can_revert = serializers.BooleanField()
    changes = RecordChangeSerializer(source="differences", many=True)
