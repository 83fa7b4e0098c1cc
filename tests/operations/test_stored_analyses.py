"""The first release kept a result's patterns in one JSON field. Its sample backup has one of every kind."""

import json
import zipfile

from tests.operations.sample_backup import FOLDER

ARCHIVE = FOLDER / "0.1.0.zip"


def documents():
    from django.test import RequestFactory

    from hospitals.gate import Gate
    from hospitals.models import Membership
    from mining.analyses.export import as_json
    from mining.analyses.views import result
    from mining.models import Analysis

    def page_of(analysis):
        request = RequestFactory().get(analysis.get_absolute_url())
        readers = (each.user for each in Membership.objects.all())
        can_see = (user for user in readers if analysis in Analysis.objects.visible_to(Gate(user)))
        request.user, request.session = next(can_see), {}
        return result(request, analysis.pk).content.decode()

    return {each.kind: as_json(each) | {"page": page_of(each)} for each in Analysis.objects.all()}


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
    lines = [
        line.replace(b"killip class", b"Killip class") for line in lines
    ]  # Sentences are made on display.
    new_installation.command("restore", ARCHIVE)
    upgraded = new_installation.run("test_stored_analyses:documents")
    assert len(lines) == len(upgraded) == 8
    for old in (dict(zip(columns, json.loads(line), strict=True)) for line in lines):
        new = upgraded[old["kind"]]
        old["summary"].pop("item_labels", None)  # It could name items that no pattern had.
        assert old["patterns"] and holds(new["patterns"], old["patterns"]), old["kind"]
        assert len(new["opening"]) == 3, old["kind"]
        assert "In short" in new["page"], old["kind"]
        assert holds(new["summary"], old["summary"]), old["kind"]
