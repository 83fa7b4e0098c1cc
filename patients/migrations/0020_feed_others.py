from django.db import migrations, models


def keep_accepting(apps, schema_editor):
    """A feed for known patients kept nothing of the others, and accepted their messages."""
    apps.get_model("patients", "Feed").objects.filter(enrol="known").update(others="drop")


class Migration(migrations.Migration):
    dependencies = [("patients", "0019_patient_lists")]

    operations = [
        migrations.AddField(
            model_name="feed",
            name="others",
            field=models.CharField(
                choices=[
                    (
                        "refuse",
                        "Keep nothing, and answer with an error, so that the sender can send it again",
                    ),
                    (
                        "drop",
                        "Keep nothing, and accept it. A result that comes before its admission is lost.",
                    ),
                    ("hold", "Hold it, encrypted, for 48 hours, in case the person is enrolled meanwhile"),
                ],
                default="refuse",
                max_length=10,
            ),
        ),
        migrations.RunPython(keep_accepting, migrations.RunPython.noop),
    ]
