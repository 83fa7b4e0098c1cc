"""Model cards keep a code for each rival method, in place of its name."""

from typing import Any

from django.db import migrations

CODES = {
    "This model": "model",
    "Logistic regression": "logistic",
    "Naive Bayes, Gaussian": "gaussian",
    "Naive Bayes, kernel density": "kernel",
    "Naive Bayes, banded": "banded",
    "AODE": "aode",
}


def to_codes(apps: Any, schema_editor: Any) -> None:
    for model in apps.get_model("mining", "RiskModel").objects.only("card"):
        for rival in model.card["rivals"]:
            rival["name"] = CODES.get(rival["name"], rival["name"])
        model.save(update_fields=["card"])


class Migration(migrations.Migration):
    dependencies = [("mining", "0008_result_blocks")]

    operations = [migrations.RunPython(to_codes)]
