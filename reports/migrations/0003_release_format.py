from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reports", "0002_frozen_catalogue"),
    ]

    operations = [
        migrations.AddField(
            model_name="release",
            name="format",
            field=models.PositiveSmallIntegerField(default=1, help_text="Of the three fields below."),
        ),
    ]
