"""Small registries whose right answers can be counted by hand."""

import numpy as np
from django.core.files.base import ContentFile

from mining.models import Upload
from patients.catalogue.current import current_catalogue
from tests.analyses.results import analyse
from tests.fixtures.records import add_patients, entries

# Every rule that holds in anybody, with nobody held out.
EVERYTHING = {"min_support": 1, "min_lift": 0, "search_all": True, "treatments": True}
PLANTED = "diabetes:yes & hypertension:yes => outcome=yes"


def register(hospital, *kinds, **fields):
    """Each kind of patient is how many there are, and their visits."""
    catalogue = current_catalogue()
    histories = [visits for count, visits in kinds for _ in range(count)]
    add_patients(
        hospital, {str(n): entries(visits, catalogue, **fields) for n, visits in enumerate(histories)}
    )


def register_planted(hospital, patients=500, seed=0, risk=0.7):
    """Diabetes with hypertension leads to a STEMI. The other findings are noise."""
    random, kinds = np.random.default_rng(seed), []
    for _ in range(patients):
        has = random.random(4) < 0.5
        first = dict(zip(["diabetes", "hypertension", "alcohol", "angina"], has, strict=True))
        first["sbp"] = f"{random.choice([120, 150])} mmHg"
        had_attack = random.random() < (risk if has[:2].all() else 0.06)
        attack = {"heart_attack": "stemi", "hs_troponin_t": "900 ng/L"}
        kinds.append((1, {0: first} | ({2000: attack} if had_attack else {4000: {"heart_attack": "no"}})))
    register(hospital, *kinds)


def retest(user, hospital, content, name="rules.xml"):
    content = content.encode() if isinstance(content, str) else content
    return analyse(user, hospital, "retest", file=Upload.objects.receive(ContentFile(content, name)))


def by_rule(analysis):
    return {pattern["rule"]: pattern for pattern in analysis.patterns}


def counts(analysis):
    """For each rule: the patients with both sides, and with the left."""
    return {rule: (each["patients"], each.get("left_patients")) for rule, each in by_rule(analysis).items()}


def short_list(analysis, level=0):
    return [
        pattern["rule"]
        for pattern in analysis.patterns
        if pattern["level"] == level and pattern.get("confirmed", True) and not pattern["folded"]
    ]
