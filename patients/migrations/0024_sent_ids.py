from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0023_note_proposals"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="revision",
            index=models.Index(
                condition=models.Q(("source_id", ""), _negated=True),
                fields=["source_id"],
                name="revision_sent_ids",
            ),
        ),
    ]
