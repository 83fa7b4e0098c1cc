"""The menu that each role sees. Everybody lands on the first entry of their menu."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from hospitals.gate import Gate, Use
from hospitals.workplace import ALL_HOSPITALS, SESSION_KEY, gate_of


class Link(NamedTuple):
    label: str
    url_name: str
    icon: str
    is_for: Callable[[Gate], bool]


def site_admins(gate: Gate) -> bool:
    return gate.is_site_admin


def hospital_admins(gate: Gate) -> bool:
    return bool(gate.workplaces(Use.MANAGING))


def has_staff(gate: Gate) -> bool:
    return any(not hospital.is_practice for hospital in gate.workplaces(Use.MANAGING))


def independent_doctors(gate: Gate) -> bool:
    return any(hospital.is_practice for hospital in gate.workplaces(Use.RECORDS))


def clinicians(gate: Gate) -> bool:
    return gate.allows(Use.RECORDS)


def analysts(gate: Gate) -> bool:
    return gate.allows(Use.ANALYSES)


def staff(gate: Gate) -> bool:
    return gate.is_staff


def everybody(gate: Gate) -> bool:
    return True


MENU: dict[str, list[Link]] = {
    "Registry": [
        Link("Queue", "queue", "inbox", site_admins),
        Link("Verification", "verifying", "patch-check", site_admins),
        Link("People", "people", "people", site_admins),
        Link("Catalogue", "catalogue", "book", site_admins),
        Link("Audit trail", "audit", "journal-check", site_admins),
        Link("Status", "status", "activity", site_admins),
    ],
    "Records": [
        Link("Today", "today", "sunrise", clinicians),
        Link("Patients", "patients", "person-vcard", clinicians),
        Link("Follow-up", "patients-due", "telephone", clinicians),
        Link("Data quality", "quality", "clipboard-check", clinicians),
        Link("Import", "imports", "upload", clinicians),
        Link("Feeds", "feeds", "broadcast", lambda gate: clinicians(gate) and not hospital_admins(gate)),
        Link("Export", "exports", "download", lambda gate: gate.allows(Use.RESEARCH_TABLE)),
        Link("Forms", "forms", "card-text", lambda gate: clinicians(gate) and not hospital_admins(gate)),
        Link("Units", "units", "rulers", lambda gate: clinicians(gate) and not hospital_admins(gate)),
    ],
    "Hospital": [
        Link("Verification", "submitting", "patch-check", independent_doctors),
        Link("Staff", "staff", "people", has_staff),
        Link("Details", "hospital-details", "card-text", hospital_admins),
        Link("Forms", "forms", "card-text", hospital_admins),
        Link("Units", "units", "rulers", hospital_admins),
        Link("Feeds", "feeds", "broadcast", hospital_admins),
        Link(
            "Data quality",
            "quality",
            "clipboard-check",
            lambda gate: hospital_admins(gate) and not clinicians(gate),
        ),
        Link(
            "Audit trail",
            "audit",
            "journal-check",
            lambda gate: hospital_admins(gate) and not site_admins(gate),
        ),
    ],
    "Insight": [
        Link("Dashboard", "report", "bar-chart-line", staff),
        Link("Audit of care", "care", "clipboard2-pulse", staff),
        Link("Analyses", "analyses", "lightbulb", analysts),
        Link("Cohorts", "cohorts", "funnel", staff),
        Link("Highest risks", "work-list", "list-ol", lambda gate: gate.allows(Use.RISKS)),
        Link("Risk models", "risk-models", "speedometer2", analysts),
        Link("Published figures", "releases", "journal-richtext", everybody),
    ],
    "More": [
        Link("Hospitals", "directory", "hospital", everybody),
        Link("Ontology", "ontology", "diagram-3", analysts),
        Link("Jobs", "jobs", "hourglass-split", staff),
        Link("API", "api-docs", "braces", staff),
        Link("Help", "help", "life-preserver", everybody),
    ],
}


def _menu(gate: Gate) -> dict[str, list[dict[str, str]]]:
    sections = {
        heading: [link._asdict() | {"url": reverse(link.url_name)} for link in links if link.is_for(gate)]
        for heading, links in MENU.items()
    }
    return {heading: links for heading, links in sections.items() if links}


def navigation(request: HttpRequest) -> dict[str, Any]:
    if (
        not getattr(request, "user", None)
        or not request.user.is_authenticated
        or "HX-Request" in request.headers
        or hasattr(request, "lacks_second_factor")
    ):
        return {"is_demo": settings.IS_DEMO}
    gate = gate_of(request)
    menu = _menu(gate)
    above = [link["url"] for links in menu.values() for link in links if request.path.startswith(link["url"])]
    workplaces: dict[int | str, str] = {hospital.pk: hospital.name for hospital in gate.roles}
    if gate.is_site_admin:
        workplaces[ALL_HOSPITALS] = "All hospitals"
    return {
        "is_demo": settings.IS_DEMO,
        "idle_seconds": settings.SESSION_COOKIE_AGE,
        "menu": menu,
        "menu_url": max(above, key=len, default=""),
        "workplaces": workplaces,
        "workplace": workplaces.get(request.session.get(SESSION_KEY, ""))
        or next(iter(workplaces.values()), ""),
    }


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    links = [link for links in _menu(gate_of(request)).values() for link in links]
    return redirect(links[0]["url"])
