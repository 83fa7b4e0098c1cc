from django.db import migrations

from core.migrations._files import move_content


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("mining", "0005_shown_scores")]

    operations = move_content("mining", "upload")
