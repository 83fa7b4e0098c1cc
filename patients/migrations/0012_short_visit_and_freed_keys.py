"""Shortens the default visit form, and renames the added variables whose keys the product now uses.

The audit trail, which is never pruned, tells which variables a site admin added or put on the form.
"""

import re
import tomllib
from pathlib import Path

from django.db import migrations, models
from django.utils import timezone

CLINIC_VISIT = [
    *("smoking", "hypertension", "diabetes", "high_cholesterol", "family_history", "previous_mi"),
    *("chest_pain", "breathlessness", "sbp", "dbp", "heart_rate", "height", "weight", "bmi"),
    *("total_cholesterol", "hdl", "ldl", "triglycerides", "glucose", "hba1c", "creatinine", "egfr"),
    *("bp_medicine", "aspirin", "statin", "note"),
]
OUTCOMES = {"death", "any_heart_attack"}
# Where a result or a setting may name a variable. A release has its own copy of the catalogue.
HOLDERS = [
    *("patients.SavedCohort", "mining.Analysis", "mining.PatternRow", "mining.RiskModel"),
    *("mining.Prediction", "hospitals.Hospital"),
]


def update_variables(apps, schema_editor):
    def rows(label):
        return apps.get_model(label).objects.using(schema_editor.connection.alias)

    def details(action):
        return rows("hospitals.AuditEvent").filter(action=action).values_list("details", flat=True)

    variables = rows("patients.Variable").filter(hospital=None)
    added = {event["variable"] for event in details("variable.added")}
    placed = {event["variable"] for event in details("variable.changed") if "is_on_form" in event["fields"]}
    variables.exclude(key__in=[*CLINIC_VISIT, *added, *placed]).update(is_on_form=False)

    files = (Path(__file__).parents[1] / "catalogue" / "data").glob("*.toml")
    taken = {key for file in files for key in tomllib.loads(file.read_text("utf-8"))}
    taken |= {*OUTCOMES, "admission_number"}
    for variable in variables.filter(key__in=added):
        if variable.key in taken or re.match(r"local[0-9]+_", variable.key):
            new = f"custom_{variable.key}"[:56]
            while variables.filter(key=new).exists():
                new += "_2"
            rename(rows, variable.key, new)


def rename(rows, old, new):
    variables = rows("patients.Variable")
    variable = variables.get(key=old)
    variable.key, variable.synonyms, variable.changed_at = new, [*variable.synonyms, old], timezone.now()
    variable.save(force_insert=True)
    variables.filter(parent_id=old).update(parent_id=new)
    variables.filter(key=old).delete()
    for label in ("patients.Revision", "mining.TermLink"):
        rows(label).filter(variable=old).update(variable=new)

    def renamed(value):
        if isinstance(value, dict):
            return {renamed(name): renamed(part) for name, part in value.items()}
        if isinstance(value, list):
            return [renamed(part) for part in value]
        if not isinstance(value, str):
            return value
        # By itself, the key of an outcome has always meant that outcome.
        return new if value == old and old not in OUTCOMES else re.sub(rf"(?<![\w:]){old}(?=:\w)", new, value)

    def retargeted(value):
        """The other words of a mapping are a file's headings and cells."""
        if isinstance(value, dict):
            return {
                name: new if (name, part) == ("to", old) else retargeted(part) for name, part in value.items()
            }
        return [retargeted(part) for part in value] if isinstance(value, list) else value

    def in_query(query):
        return re.sub(rf"(?<==){old}(?=&|$|%3A)", new, query)

    for label in HOLDERS:
        names = [
            field.name for field in rows(label).model._meta.fields if isinstance(field, models.JSONField)
        ]
        rewrite(rows(label), names, renamed)
    rewrite(rows("mining.PatternRow"), ["search_items"], renamed)
    rewrite(rows("patients.SavedMapping"), ["mapping"], retargeted)
    rewrite(rows("patients.Transfer").filter(kind="import"), ["options"], retargeted)
    rewrite(rows("patients.Transfer").filter(kind="export"), ["options"], renamed)
    rewrite(rows("reports.SavedReport"), ["query"], in_query)


def rewrite(rows, names, change):
    for pk, *values in rows.values_list("pk", *names).iterator():
        changed = {
            name: change(value) for name, value in zip(names, values, strict=True) if change(value) != value
        }
        if changed:
            rows.filter(pk=pk).update(**changed)


class Migration(migrations.Migration):
    dependencies = [
        ("patients", "0011_deleted_cohorts"),
        ("hospitals", "0004_stored_files"),
        ("mining", "0008_result_blocks"),
        ("reports", "0004_stored_files"),
    ]

    operations = [migrations.RunPython(update_variables)]
