"""The first release kept a result's patterns in one JSON field. Its sample backup has one of every kind."""

import json
import zipfile

from tests.operations.sample_backup import FOLDER

ARCHIVE = FOLDER / "0.1.0.zip"


def documents():
    from mining.analyses.export import as_json
    from mining.models import Analysis

    return {analysis.kind: as_json(analysis) for analysis in Analysis.objects.all()}


def holds(new, old):
    """Whether `new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_field_of_every_kind_of_result_survives_the_upgrade(new_installation):
    with zipfile.ZipFile(ARCHIVE) as archive:
        columns = json.loads(archive.read("manifest.json"))["tables"]["mining.analysis"]["columns"]
        lines = archive.read("tables/mining.analysis.jsonl").splitlines()
    new_installation.command("restore", ARCHIVE)
    upgraded = new_installation.run("test_stored_analyses:documents")
    assert len(lines) == len(upgraded) == 8
    for old in (dict(zip(columns, json.loads(line), strict=True)) for line in lines):
        new = upgraded[old["kind"]]
        old["summary"].pop("item_labels", None)  # It could name items that no pattern had.
        assert old["patterns"] and holds(new["patterns"], old["patterns"]), old["kind"]
        assert holds(new["summary"], old["summary"]), old["kind"]
