"""A result's patterns move from one JSON field into rows, with one verdict and with codes for their words."""

import hashlib
import json
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

# What is now worded on display, by kind.
WORDED = {"utility": ["labels"], "episodes": ["labels", "consequent", "window", "median"]}


def _verdict(pattern: dict[str, Any]) -> bool | None:
    if "differs" in pattern:
        differs = pattern.pop("differs")
        return None if pattern["test_support"] is None else not differs
    return pattern.pop("is_clear" if "is_clear" in pattern else "confirmed", None)


def _item_labels(analysis: Any) -> dict[str, str]:
    labels = dict(analysis.summary.get("item_labels", {}))
    if analysis.kind == "utility":
        for pattern in analysis.patterns:
            labels.update(zip(pattern["items"], pattern["labels"], strict=True))
    return {item: labels.get(item, item) for pattern in analysis.patterns for item in pattern["items"]}


def _columns(analysis: Any, pattern: dict[str, Any]) -> dict[str, Any]:
    fingerprint = ""
    if "rule" in pattern:
        owner = None if analysis.verified_only else analysis.hospital_id
        meaning = json.dumps([owner, analysis.summary["definition"], pattern["rule"]], sort_keys=True)
        fingerprint = hashlib.sha256(meaning.encode()).hexdigest()
        key_of = {analysis.summary["item_labels"][item]: item for item in pattern["items"]} | {"": ""}
        pattern["steps"] = [[key_of[label] for label in step] for step in pattern["steps"]]
        pattern["right"] = key_of[pattern["right"]]
    for name in WORDED.get(analysis.kind, []):
        del pattern[name]
    return {
        "verdict": _verdict(pattern),
        "folded": pattern.pop("folded", False),
        "search_text": pattern.pop("text").casefold(),
        "search_items": "".join(f"\n{json.dumps(item)}\n" for item in pattern["items"]),
        "fingerprint": fingerprint,
        "figures": pattern,
    }


def move_patterns_to_rows(apps: Any, schema_editor: Any) -> None:
    analyses, row = apps.get_model("mining", "Analysis").objects, apps.get_model("mining", "PatternRow")
    for pk in list(analyses.values_list("pk", flat=True)):
        analysis = analyses.get(pk=pk)
        analysis.summary["item_labels"] = _item_labels(analysis)
        if analysis.kind == "episodes":
            named = {pattern["episode"][-1]: pattern["consequent"] for pattern in analysis.patterns}
            for section in analysis.summary["sections"]:
                section["label"] = named.get(section["event"], section["name"])
        rows = [
            row(analysis_id=pk, number=number, **_columns(analysis, pattern))
            for number, pattern in enumerate(analysis.patterns)
        ]
        row.objects.bulk_create(rows, batch_size=500)
        analyses.filter(pk=pk).update(summary=analysis.summary, blocks=[{"type": "patterns"}])


class Migration(migrations.Migration):
    dependencies = [("mining", "0007_model_codes")]

    operations = [
        migrations.AddField("analysis", "blocks", models.JSONField(default=list)),
        migrations.CreateModel(
            name="PatternRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pattern_rows",
                        to="mining.analysis",
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("verdict", models.BooleanField(null=True)),
                ("folded", models.BooleanField()),
                ("fingerprint", models.CharField(blank=True, max_length=64)),
                ("figures", models.JSONField()),
                ("search_text", models.TextField()),
                ("search_items", models.TextField()),
            ],
            options={
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(fields=("analysis", "number"), name="one_pattern_per_number")
                ],
            },
        ),
        migrations.RunPython(move_patterns_to_rows),
        migrations.RemoveField("analysis", "patterns"),
    ]
