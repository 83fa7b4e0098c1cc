import json
from zipfile import ZipFile

from tests.operations.sample_backup import FOLDER

AT = "2026-01-01 00:00:00+00:00"
ADDED = {"reperfusion": "Reperfusion", "death": "Died at home", "door": "Door time"}


def test_what_a_site_admin_made_of_the_first_catalogue_survives(new_installation, tmp_path):
    with ZipFile(FOLDER / "0.1.0.zip") as sample:
        members = {name: sample.read(name) for name in sample.namelist()}
    manifest = json.loads(members["manifest.json"])
    names = ("patients.variable", "patients.revision", "hospitals.auditevent")
    tables = {
        name: [
            dict(zip(manifest["tables"][name]["columns"], json.loads(line), strict=True))
            for line in members[f"tables/{name}.jsonl"].splitlines()
        ]
        for name in names
    }
    variables, revisions, trail = tables.values()

    def note(action, key):
        details = {"variable": key, "fields": ["is_on_form"]}
        trail.append(trail[0] | {"id": trail[-1]["id"] + 1, "action": action, "details": details})

    by_key = {variable["key"]: variable for variable in variables}
    first = min(revision["patient_id"] for revision in revisions)
    visit = next(row for row in revisions if (row["patient_id"], row["variable"]) == (first, "visit"))
    for key, name in ADDED.items():
        variables.append(by_key["nausea"] | {"key": key, "name": name, "synonyms": [], "codes": {}})
        revisions.append(visit | {"id": revisions[-1]["id"] + 1, "variable": key, "text": "yes"})
        note("variable.added", key)
    for key in ("asthma", "waist"):
        by_key[key]["is_on_form"] = True
        note("variable.changed", key)
    tables["patients.savedcohort"] = [
        dict(enumerate([1, "A", None, True, {"findings": ["death:yes", "reperfusion:no"]}, None]))
    ]
    tables["patients.savedmapping"] = [
        dict(enumerate([1, 1, "A", {"columns": {"reperfusion": [{"to": "reperfusion"}]}}, AT]))
    ]
    for name, rows in tables.items():
        members[f"tables/{name}.jsonl"] = "".join(f"{json.dumps([*row.values()])}\n" for row in rows)
        manifest["tables"][name]["rows"] = len(rows)
    with ZipFile(tmp_path / "edited.zip", "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)

    new_installation.command("restore", tmp_path / "edited.zip")
    assert new_installation.run("added_variables:report") == {
        "kinds": {"reperfusion": "choice", "custom_reperfusion": "yes_no", "custom_death": "yes_no"},
        "values": {"custom_reperfusion": "yes", "custom_death": "yes"},
        "named": ["custom_reperfusion", "door", "custom_death"],
        "on_form": ["asthma", "waist", "sbp", "door"],
        "cohort": {"findings": ["custom_death:yes", "custom_reperfusion:no"]},
        "mapping": {"columns": {"reperfusion": [{"to": "custom_reperfusion"}]}},
    }
