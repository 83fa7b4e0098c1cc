"""The shapes of the audit's answers in the REST API."""

from typing import Any

from rest_framework import serializers


class CareIntervalSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField(allow_null=True)
    low = serializers.FloatField(allow_null=True)
    high = serializers.FloatField(allow_null=True)


class CareCountsSerializer(serializers.Serializer[Any]):
    met = serializers.IntegerField()
    missed = serializers.IntegerField()
    unknown = serializers.IntegerField()
    excluded = serializers.IntegerField()
    rate = CareIntervalSerializer(help_text="In percent, with its 95% interval.")
    unknown_share = serializers.FloatField(allow_null=True, help_text="From 0 to 1, of those not excluded.")
    items = serializers.DictField(
        child=serializers.IntegerField(), allow_null=True, help_text="What a rate of items counts."
    )


class CareIndicatorSerializer(CareCountsSerializer):
    key = serializers.CharField()
    name = serializers.CharField()
    target = serializers.IntegerField(help_text="In percent.")
    source = serializers.CharField(help_text="What it is based on.")  # type: ignore[assignment]
    is_default = serializers.BooleanField(help_text="Its definition was not checked against the source.")


class CareDeathsSerializer(serializers.Serializer[Any]):
    scored = serializers.IntegerField(help_text="Admissions with a known outcome and a risk.")
    deaths = serializers.IntegerField()
    expected = serializers.FloatField()
    unscored = serializers.IntegerField()
    unscored_deaths = serializers.IntegerField()
    ratio = CareIntervalSerializer()


class CareAuditSerializer(serializers.Serializer[Any]):
    admissions = serializers.IntegerField()
    is_unfinished = serializers.BooleanField(help_text="The period is not over.")
    indicators = CareIndicatorSerializer(many=True)
    in_hospital = CareDeathsSerializer()


class CarePeriodSerializer(CareCountsSerializer):
    period = serializers.CharField(help_text="Such as 2025-11 or 2025-Q4.")
    is_unfinished = serializers.BooleanField()


class CarePeersSerializer(serializers.Serializer[Any]):
    rate = CareIntervalSerializer(help_text="Null where the release hides it.")
    years = serializers.CharField()


class CareIndicatorDetailSerializer(CareIndicatorSerializer):
    eligible_text = serializers.CharField()
    met_text = serializers.CharField()
    months = CarePeriodSerializer(many=True)
    quarters = CarePeriodSerializer(many=True)
    peers = CarePeersSerializer(allow_null=True)
    position = serializers.CharField(help_text="In the funnel of all years. Empty without peers.")
    reasons = serializers.DictField(child=serializers.IntegerField(), help_text="The missed, by reason.")
    lacking = serializers.DictField(child=serializers.IntegerField(), help_text="The unknown, by variable.")


class CareSpreadSerializer(serializers.Serializer[Any]):
    timed = serializers.IntegerField()
    untimed = serializers.IntegerField()
    median = CareIntervalSerializer(help_text="Between the quartiles.")
    ninetieth = serializers.FloatField(allow_null=True)


class CareGroupSpreadSerializer(CareSpreadSerializer):
    grouping = serializers.CharField()
    group = serializers.CharField()


class CareDelaySerializer(CareSpreadSerializer):
    key = serializers.CharField()
    name = serializers.CharField()
    unit = serializers.CharField()
    groups = CareGroupSpreadSerializer(many=True)


class CareSignalSerializer(serializers.Serializer[Any]):
    deaths_of = serializers.CharField(help_text="in_hospital or at_30_days.")
    hospital = serializers.IntegerField()
    first = serializers.DateField(help_text="The day of arrival on which the sum last left zero.")
    last = serializers.DateField(help_text="The day of arrival on which it reached the limit.")
    admissions = serializers.IntegerField()
    deaths = serializers.IntegerField()
    expected = serializers.FloatField()


class CareMortalitySerializer(serializers.Serializer[Any]):
    signals = CareSignalSerializer(many=True, help_text="Of the risk-adjusted CUSUM, within the period.")
    in_hospital = CareDeathsSerializer()
    at_30_days = CareDeathsSerializer(allow_null=True, help_text="Null while no such model is active.")
    model = serializers.IntegerField(allow_null=True, help_text="The model behind `at_30_days`.")


class CareReasonSerializer(serializers.Serializer[Any]):
    patient = serializers.IntegerField(min_value=1, max_value=2**62)
    admission = serializers.CharField()
    reason = serializers.CharField(allow_blank=True, help_text="A code of `missed_care_reason`, or empty.")


class CareCaseSerializer(CareReasonSerializer):
    date = serializers.DateField(allow_null=True)
    findings = serializers.ListField(
        child=serializers.CharField(), help_text="What it lacks, or the parts of a composite that it missed."
    )


class CareCasesSerializer(serializers.Serializer[Any]):
    count = serializers.IntegerField()
    page = serializers.IntegerField()
    results = CareCaseSerializer(many=True)
