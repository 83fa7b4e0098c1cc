from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_sign_ins_and_notices")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="milestones",
            field=models.JSONField(default=list, help_text="What the guides for newcomers have seen done."),
        ),
    ]
