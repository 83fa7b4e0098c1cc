"""Serializers for admissions and their follow-up contacts. They check only the structure."""

from rest_framework import serializers

from patients.api.serializers import MOST_VALUES, StrictSerializer, ValueSerializer, text, version


class AdmissionValueSerializer(ValueSerializer):
    time = serializers.CharField(read_only=True)
    at = text(
        "The day and time of a serial result, such as 2025-11-21 06:00. Without it, the value on arrival."
    )
    stage = serializers.CharField(read_only=True)
    source = serializers.CharField(read_only=True, help_text="form, import, message or note.")  # type: ignore[assignment]


class ChangeSerializer(StrictSerializer):
    times = serializers.DictField(
        child=serializers.CharField(allow_null=True, max_length=60),
        required=False,
        help_text='By key, such as "arrived_at": ISO, or as typed into the form. Null removes one.',
    )
    confirmed = serializers.BooleanField(write_only=True, default=False, help_text="Unusual times are right.")
    values = AdmissionValueSerializer(many=True, required=False, max_length=MOST_VALUES)  # type: ignore[call-arg]
    version = version()


class StageSerializer(ChangeSerializer):
    missing = serializers.ListField(
        child=serializers.CharField(), read_only=True, help_text="Needed, and blank."
    )


class MomentsSerializer(StrictSerializer):
    variable = serializers.CharField()
    before = AdmissionValueSerializer(allow_null=True)
    on_arrival = AdmissionValueSerializer(allow_null=True)
    peak = AdmissionValueSerializer(
        allow_null=True, help_text="The lowest, where low values are the concern."
    )
    last = AdmissionValueSerializer(allow_null=True, help_text="The latest after the one on arrival.")


class ContactSerializer(StrictSerializer):
    id = serializers.CharField(read_only=True, allow_null=True, help_text="Its id among the visits.")
    due = serializers.CharField(read_only=True, allow_null=True)
    date = text("Of the contact, or of the death.")
    status = text("alive or died.")
    death_cause = text("mi, other_cardiac, stroke, other or unknown.")
    values = ValueSerializer(many=True, required=False, max_length=MOST_VALUES)  # type: ignore[call-arg]
    version = version()


class AdmissionSerializer(ChangeSerializer):
    id = serializers.CharField(read_only=True)
    number = text("The hospital's admission number.")
    date = text("The day of arrival. Send it only to start an admission that has no time of arrival.")
    date_in_words = serializers.CharField(read_only=True)
    diagnosis = serializers.CharField(
        read_only=True, allow_null=True, help_text="The value of `heart_attack`."
    )
    is_open = serializers.BooleanField(read_only=True)
    delays = serializers.DictField(child=serializers.IntegerField(), read_only=True, help_text="In minutes.")
    moments = MomentsSerializer(many=True, read_only=True)
    missing = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()), read_only=True, help_text="By stage."
    )
    follow_ups = serializers.DictField(child=ContactSerializer(), read_only=True)


class MoveSerializer(StrictSerializer):
    date = serializers.CharField(help_text="The right day of arrival.")
    version = version()
