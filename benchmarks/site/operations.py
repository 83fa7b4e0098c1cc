"""What the scale suite times. A name in braces is a field of a patient, or of an earlier job's result."""

from typing import Any

from benchmarks.site.workloads import HOSPITAL

ANALYSES = "/api/v1/analyses/"

# Each is posted to the API and run by the worker. A site admin starts those that name all hospitals.
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    "analysis: rules": (ANALYSES, {"kind": "rules"}),
    "analysis: sequences": (ANALYSES, {"kind": "sequences"}),
    "analysis: star": (ANALYSES, {"kind": "star"}),
    "analysis: episodes": (ANALYSES, {"kind": "episodes"}),
    "analysis: trees": (ANALYSES, {"kind": "trees", "parameters": {"had_attack": "true"}}),
    "analysis: utility, under 55": (ANALYSES, {"kind": "utility", "parameters": {"age_max": 54}}),
    "analysis: utility": (ANALYSES, {"kind": "utility"}),
    "analysis: baseline": (ANALYSES, {"kind": "baseline", "parameters": {"by": "sex"}}),
    "analysis: survival": (ANALYSES, {"kind": "survival", "parameters": {"by": "sex", "adjust": ["age"]}}),
    "analysis: classes": (ANALYSES, {"kind": "classes"}),
    "analysis: series": (ANALYSES, {"kind": "series"}),
    "training": ("/api/v1/models/", {"activate": True}),
    "scoring": ("/api/v1/work-lists/", {}),
    "report as PDF": ("/api/v1/reports/overview/order/", {"format": "pdf"}),
    "research table": ("/api/v1/exports/", {"format": "research"}),
    "release": ("/api/v1/releases/?hospital=all", {}),
}

# These may be at most this much slower with a million patients than with ten thousand.
STEADY_RATIO = 1.5
STEADY_PAGES = {
    "today": "/today/",
    "list": "/patients/",
    "list by name, page 20": "/patients/?sort=name&page=20",
    "list of heart attacks": "/patients/?outcome=attack",
    "list of overdue follow-up": "/follow-up/",
    "list: API": "/api/v1/patients/",
    "search by name": "/patients/?q={family_name}+{given_name}",
    "search by family name": "/patients/?q={family_name}",
    "search by number": "/patients/?q={record_number}",
    "record": "/patients/{id}/",
    "record: API": "/api/v1/patients/{id}/",
    "record's observations: API": "/api/v1/patients/{id}/observations/",
    "record's history": "/patients/{id}/history/",
    "record's visit form": "/patients/{id}/visits/new/",
    "admission": "/patients/{admitted}/admissions/{admission}/",
    "admission's arrival form": "/patients/{admitted}/admissions/{admission}/stages/arrival/",
    "admission: API": "/api/v1/patients/{admitted}/admissions/{admission}/",
    "record's patterns": "/patients/{id}/patterns/",
    "prediction": "/patients/{id}/risk/",
    "prediction: work list": "/work-list/",
    "prediction: API": "/api/v1/risks/{id}/",
}

TOPICS = ["year", "age", "gender", "biochemistry", "deaths", "risk-factors", "pivot"]
PAGES = STEADY_PAGES | {
    "list by finding": "/patients/?finding=ldl:very_high",
    "record's duplicates": "/patients/{id}/merge/",
    "quality: completeness": "/quality/",
    "quality: outliers": "/quality/outliers/",
    "quality: duplicates": "/quality/duplicates/",
    "chart: overview": "/reports/",
    **{f"chart: {topic}": f"/reports/{topic}/" for topic in TOPICS},
    "chart: a cohort": "/reports/year/?age_min=50&age_max=69&findings=diabetes:yes",
    "chart: API": "/api/v1/reports/age/",
    "audit": "/care/",
    "audit: delays": "/care/delays/",
    "audit: deaths": "/care/deaths/",
    "audit: signals": "/care/signals/",
    "audit: cases": "/care/cases/",
    "audit: API": "/api/v1/care-audit/",
    "search in notes": "/patients/notes/?q=chest+pain",
    "notes to review": "/patients/notes/review/",
    "analysis page": "/analyses/{analysis}/",
    "analysis page: a pattern's patients": "/analyses/{analysis}/patterns/0/",
    "analysis page: API": "/api/v1/analyses/{analysis}/",
}

AFTER_A_SAVE = [
    *("today", "audit", "list by finding", "quality: duplicates"),
    *(f"chart: {name}" for name in ("overview", "gender", "risk-factors", "a cohort")),
]

# Start-up is part of their time.
COMMANDS: dict[str, list[str]] = {
    "--help": ["--help"],
    "report gender": ["report", "gender", "--hospital", HOSPITAL],
    "audit": ["audit", "--hospital", HOSPITAL],
    "analyse utility": ["analyse", "utility", "--hospital", HOSPITAL],
    "export": ["export", "--hospital", HOSPITAL, "--format", "csv", "-o", "{scratch}/export.csv"],
    "backup": ["backup", "{scratch}/backup.zip"],
}
