import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0004_rule_marks"),
        ("patients", "0005_corrections"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="prediction",
            name="score",
            field=models.CharField(
                blank=True, help_text="The published score, if it is no model's.", max_length=40
            ),
        ),
        migrations.AlterField(
            model_name="prediction",
            name="model",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="mining.riskmodel",
            ),
        ),
        migrations.AddConstraint(
            model_name="prediction",
            constraint=models.UniqueConstraint(
                condition=models.Q(("model", None)),
                fields=("patient", "score", "fingerprint"),
                name="score_unique",
            ),
        ),
    ]
