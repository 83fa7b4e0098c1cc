from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("mining", "0011_calibration_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="worklistentry",
            name="is_for_doctor",
            field=models.BooleanField(default=False, help_text="High only among its doctor's patients."),
        ),
    ]
