"""A registry with a little of everything that is stored, and a visit to all of it."""

import hashlib
import json

from django.core.files.base import ContentFile
from django.test import Client
from django.urls import reverse

from accounts.models import User
from demo.patients import fill_hospital
from demo.populations import Population
from hospitals.gate import Gate, Use
from hospitals.models import Document, Hospital
from jobs.runner import execute
from mining.analyses.kind import AnalysisForm
from mining.analyses.kinds import KINDS
from mining.analyses.services import run_analysis_here
from mining.analyses.uploads import receive_files
from mining.models import Analysis, RiskModel
from mining.prediction.services import activate_model, score_here, train_here
from patients.models import Patient
from reports.models import Release
from reports.releases import prepare_release
from tests.operations.inside import add_staff, contents

PATIENTS = 600  # A model needs 30 heart attacks.
LETTER = b"<letter><diagnosis><code/></diagnosis><drug/></letter>"


def fill():
    add_staff()
    hospital = Hospital.objects.get()
    doctor, site_admin = (Gate(_person(name)) for name in ("doctor", "site_admin"))
    fill_hospital(hospital, PATIENTS, lean=True, population=Population(has_letters=True))

    def upload(name, *files):
        return receive_files(doctor, [ContentFile(file, f"{n}-{name}") for n, file in enumerate(files)])

    def rules_as_csv():
        path = reverse("analysis-download", args=[Analysis.objects.get(kind="rules").pk, "csv"])
        return _client("doctor").get(path).getvalue()

    model = train_here(doctor, hospital.pk)
    settings = {
        "validation": lambda: {"model": model.pk},
        "utility": lambda: {"top": 20},
        "rules": lambda: {"max_conditions": 1},
        "sequences": lambda: {"max_conditions": 1},
        "trees": lambda: {"max_size": 3},
        "documents": lambda: {"documents": upload("letter.xml", LETTER, LETTER)},
        "retest": lambda: {"file": upload("rules.csv", rules_as_csv())},
    }
    for key, kind in KINDS.items():
        run_analysis_here(
            doctor, AnalysisForm(kind, doctor.scope(hospital.pk, Use.ANALYSES), settings.get(key, dict)())
        )
    activate_model(doctor, model.pk)
    score_here(doctor, hospital.pk, size=10)
    execute(prepare_release(site_admin, "Sample release", and_publish=True).pk)


def open_everything():
    """Opens each stored thing as its user would. Gives the facts that no later release may change."""
    doctor, site_admin = _client("doctor"), _client("site_admin")

    def opened(client, name, *arguments):
        response = client.get(reverse(name, args=arguments))
        assert response.status_code == 200, (name, arguments, response.status_code)
        return response

    analyses = {}
    for analysis in Analysis.objects.all():
        opened(doctor, "analysis", analysis.pk)
        for extension in ("csv", *KINDS[analysis.kind].downloads):
            opened(doctor, "analysis-download", analysis.pk, extension)
        patterns = opened(doctor, "api:analysis-detail", analysis.pk).json()["patterns"]
        analyses[analysis.kind] = [len(patterns), _digest([[p["text"], p["patients"]] for p in patterns])]
    for patient in Patient.objects.order_by("pk")[:3]:
        opened(doctor, "patient", patient.pk)
        opened(doctor, "patient-risk", patient.pk)
    model, release = RiskModel.objects.get(hospital__isnull=False), Release.objects.get()
    for stored in RiskModel.objects.all():
        opened(doctor, "risk-model", stored.pk)
    opened(doctor, "work-list")
    opened(site_admin, "release", release.pk)
    opened(site_admin, "document", Document.objects.get().pk)
    stored = contents()
    return {
        "patients": len(stored["patients"]),
        "entries": _digest(stored["entries"]),
        "documents": stored["documents"],
        "second_factors": _digest(stored["second_factors"]),
        "analyses": analyses,
        "model": model.title,
        "release": release.title,
    }


def _person(name):
    return User.objects.get(email=f"{name}@example.org")


def _client(name):
    client = Client(headers={"Host": "localhost"})
    client.force_login(_person(name))
    return client


def _digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
