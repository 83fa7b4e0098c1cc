from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0010_numbers_and_repeats"),
    ]

    operations = [
        migrations.AddField(
            model_name="savedcohort",
            name="is_deleted",
            field=models.BooleanField(default=False, help_text="Kept only for what still uses it."),
        ),
    ]
