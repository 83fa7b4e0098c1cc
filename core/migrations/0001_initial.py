from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Chunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(max_length=100)),
                ("end", models.BigIntegerField(help_text="The file's length up to the end of this piece.")),
                ("packed", models.BinaryField()),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("file", "end"), name="chunk_unique")]},
        ),
    ]
