import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0024_sent_ids"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="feed",
            field=models.ForeignKey(
                db_index=False,
                help_text="Null if it came by an import.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="patients.feed",
            ),
        ),
    ]
