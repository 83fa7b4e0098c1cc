"""Model cards keep codes in place of words, and a training job takes the fields of its form."""

from typing import Any

from django.db import migrations, models

GROUP_CODES = {"Under 50": "0-49", "70 or over": "70-"}


def to_codes(card: dict[str, Any]) -> None:
    for name in ("credit", "caution"):
        card.pop(name, None)
    for predictor in card["predictors"]:
        predictor.pop("name", None)
    for group in card["by_sex"] + card["by_age"]:
        group["name"] = GROUP_CODES.get(group["name"], group["name"].lower())


def convert(apps: Any, schema_editor: Any) -> None:
    for model in apps.get_model("mining", "RiskModel").objects.only("card"):
        to_codes(model.card)
        model.save(update_fields=["card"])
    for job in apps.get_model("jobs", "Job").objects.filter(kind="train_model", parameters__has_key="cohort"):
        job.parameters["parameters"] = job.parameters.pop("cohort") | job.parameters.pop("outcome")
        job.save(update_fields=["parameters"])


class Migration(migrations.Migration):
    dependencies = [("mining", "0006_stored_files"), ("jobs", "0004_kind_names")]

    operations = [
        migrations.AddField(
            model_name="riskmodel",
            name="job_id",
            field=models.UUIDField(
                help_text="So that a job which runs twice stores one model.", null=True, unique=True
            ),
        ),
        migrations.RunPython(convert),
    ]
