from django.db import migrations

from core.migrations._files import move_content


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("reports", "0003_release_format")]

    operations = move_content("reports", "reportfile")
