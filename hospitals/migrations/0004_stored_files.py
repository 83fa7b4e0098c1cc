from django.db import migrations

from core.migrations._files import move_content


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("hospitals", "0003_append_only_audit")]

    operations = move_content("hospitals", "document")
