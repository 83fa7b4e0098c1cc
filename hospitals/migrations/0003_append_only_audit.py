from django.db import migrations

TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER audit_refuses_{change} BEFORE {change} ON hospitals_auditevent "
        "BEGIN SELECT RAISE(ABORT, 'The audit trail is append-only'); END"
        for change in ("update", "delete")
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuses_change() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = 'The audit trail is append-only'; END $$",
        "CREATE TRIGGER audit_refuses_change BEFORE UPDATE OR DELETE ON hospitals_auditevent "
        "FOR EACH ROW EXECUTE FUNCTION audit_refuses_change()",
    ],
}


def add_triggers(apps, schema_editor):
    for statement in TRIGGERS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("hospitals", "0002_queue_and_invitations")]

    operations = [migrations.RunPython(add_triggers)]
