"""An installed catalogue gains the newer codes and units."""

from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from patients.models import Variable

migration = import_module("patients.migrations.0015_more_codes")


def test_codes_are_added_around_a_site_admins_edits(db):
    variables = Variable.objects.all()
    variables.filter(key="stroke").update(codes={"icd10": ["I63", "G45"]})
    variables.filter(key="angina").update(codes={"icd10": ["I60"]})
    variables.filter(key="wbc").update(units={"thousand/ul": [2, 0]})
    variables.filter(key="platelets").update(unit="/uL", units={})
    variables.filter(key="heart_rate").update(units={})
    migration.add_codes(apps, SimpleNamespace(connection=connection))
    stroke, wbc, platelets = (variables.get(key=key) for key in ("stroke", "wbc", "platelets"))
    assert {"I63", "G45", "Z86.73"} <= set(stroke.codes["icd10"])
    assert "I60" not in stroke.codes["icd10"]
    assert (wbc.units, platelets.units) == ({"thousand/ul": [2, 0]}, {})
    assert variables.get(key="heart_rate").units == {"beats/minute": [1, 0]}
