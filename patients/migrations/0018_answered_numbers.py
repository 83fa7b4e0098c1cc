"""Notes the import in which a doubtful number was settled, so that its undo can forget the answer."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("patients", "0017_feeds")]

    operations = [
        migrations.AddField(
            model_name="patientnumber",
            name="answered_in",
            field=models.ForeignKey(
                help_text=(
                    "The import in which somebody said that it is this patient's. "
                    "Its undo forgets the number."
                ),
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="answered_numbers",
                to="patients.batch",
            ),
        ),
    ]
