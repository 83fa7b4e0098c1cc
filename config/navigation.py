"""Every page that has a name, who it is for, and where it stands. The menu, tabs and search all read this.

A section is one entry of the menu, and its pages are its tabs. A page that several sections list stands in
the first of them that the user has. Everybody lands on the first entry of their menu, except that a
clinician passes over an empty queue.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from accounts.mail import overdue_letters
from hospitals import tickets
from hospitals.gate import Gate, Use
from hospitals.workplace import ALL_HOSPITALS, SESSION_KEY, gate_of
from operations.first_run import steps_to_show
from patients.records.verification import waiting_submissions

Audience = Callable[[Gate], bool]


def everybody(gate: Gate) -> bool:
    return True


def staff(gate: Gate) -> bool:
    return gate.is_staff


def viewers(gate: Gate) -> bool:
    return not gate.is_staff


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


def doctors(gate: Gate) -> bool:
    return gate.allows(Use.RISKS)


def analysts(gate: Gate) -> bool:
    return gate.allows(Use.ANALYSES)


def record_keepers(gate: Gate) -> bool:
    return clinicians(gate) or hospital_admins(gate)


def admins(gate: Gate) -> bool:
    return site_admins(gate) or hospital_admins(gate)


def non_clinicians(gate: Gate) -> bool:
    """Running a hospital or the site is their daily work. Clinicians have those pages under Settings."""
    return not clinicians(gate)


class Page(NamedTuple):
    label: str
    url_name: str
    icon: str
    is_for: Audience
    synonyms: str = ""  # Other words that find it in the search box.
    is_tab: bool = True  # Otherwise another page links to it.

    @property
    def url(self) -> str:
        return reverse(self.url_name)


def linked(label: str, url_name: str, icon: str, is_for: Audience, synonyms: str = "") -> Page:
    return Page(label, url_name, icon, is_for, synonyms, is_tab=False)


class Section(NamedTuple):
    label: str
    icon: str
    pages: Sequence[Page]
    is_for: Audience = everybody
    place: Literal["work", "foot", "account"] = "work"

    @property
    def tabs(self) -> list[Page]:
        return [page for page in self.pages if page.is_tab]

    @property
    def url(self) -> str:
        return self.tabs[0].url


PEOPLE = Page("People", "people", "people", site_admins, "users accounts invite suspend site admins")
STAFF = Page("Staff", "staff", "people", has_staff, "invite remove doctors nurses researchers users roles")
HOSPITALS = Page("Hospitals", "directory", "hospital", everybody, "directory doctors practices")
TRAIL = Page("Audit trail", "audit", "journal-check", admins, "log who viewed access history")
STATUS = Page("Status", "status", "activity", site_admins, "health backups workers disk server")
COHORTS = Page("Cohorts", "cohorts", "funnel", staff, "filters groups choose patients by findings")
MODELS = [
    Page("Risk models", "risk-models", "speedometer2", analysts, "prediction calibration drift activate"),
    linked("Train a model", "risk-model-train", "speedometer2", analysts, "new risk prediction"),
]

SECTIONS = [
    Section("Queue", "inbox", [
        Page("Queue", "queue", "inbox", site_admins, "applications approve requests tickets inbox"),
        Page("Verification", "verifying", "patch-check", site_admins, "verify submitted records practices"),
    ]),
    Section("People", "people", [PEOPLE, STAFF, HOSPITALS], lambda g: site_admins(g) and non_clinicians(g)),
    Section("Staff", "people", [STAFF], non_clinicians),
    Section("Today", "sunrise", [
        Page("Today", "today", "sunrise", clinicians, "home ward round in hospital inpatients to do"),
    ]),
    Section("Patients", "person-vcard", [
        Page("Patients", "patients", "person-vcard", clinicians, "list records find"),
        Page("Follow-up", "patients-due", "telephone", clinicians, "due overdue recall calls"),
        Page("Notes", "notes-search", "file-earmark-text", clinicians, "search letters free text"),
        Page("Verification", "submitting", "patch-check", independent_doctors, "submit verify records"),
        linked("Register a patient", "patient-new", "person-plus", clinicians, "new add admission admit"),
        linked("Find a patient to admit", "patients", "heart-pulse", clinicians, "new admission visit"),
        linked("What the records lack", "notes-review", "file-earmark-text", clinicians, "review notes"),
    ]),
    Section("Risks", "speedometer2", [
        Page("Highest risks", "work-list", "list-ol", doctors, "work list at risk GRACE scores"),
        *MODELS,
        linked("Score a file", "score-file", "speedometer2", doctors, "risks prediction"),
    ], doctors),
    Section("Analyses", "lightbulb", [
        Page("Analyses", "analyses", "lightbulb", analysts, "questions results patterns mining research"),
        COHORTS,
        *MODELS,
        Page("Ontology", "ontology", "diagram-3", analysts, "diseases terms hierarchy"),
        linked("Links to the catalogue", "ontology-links", "diagram-3", analysts, "ontology"),
        linked("Load an ontology", "ontology-load", "diagram-3", site_admins, "OBO"),
    ], analysts),
    Section("Dashboard", "bar-chart-line", [
        Page("Dashboard", "report", "bar-chart-line", staff, "charts reports statistics overview"),
        Page("Saved reports", "saved-reports", "bookmark", staff, "scheduled monthly PDF"),
        COHORTS,
        Page("Published figures", "releases", "journal-richtext", everybody, "releases publish charts"),
    ]),
    Section("Audit of care", "clipboard2-pulse", [
        Page("Audit of care", "care", "clipboard2-pulse", staff, "quality indicators standards targets"),
        linked("Delays to treatment", "care-delays", "stopwatch", staff, "door to balloon wire needle PCI"),
        linked("Deaths in hospital", "care-deaths", "clipboard2-pulse", staff, "mortality expected GRACE"),
        linked("Quarterly report", "report-quarterly", "file-earmark-pdf", staff, "board PDF"),
    ]),
    Section("Data", "database", [
        Page("Import", "imports", "upload", clinicians, "upload file spreadsheet CSV Excel FHIR undo"),
        Page("Export", "exports", "download", lambda g: g.allows(Use.RESEARCH_TABLE),
             "download research table CSV Excel FHIR"),
        Page("Data quality", "quality", "clipboard-check", record_keepers, "completeness missing"),
        Page("Feeds", "feeds", "broadcast", record_keepers, "HL7 FHIR laboratory messages interface"),
        linked("Unlikely values", "quality-outliers", "clipboard-check", clinicians, "outliers errors"),
        linked("Likely duplicates", "quality-duplicates", "clipboard-check", clinicians, "merge"),
    ]),
    Section("Audit trail", "journal-check", [TRAIL], non_clinicians),
    Section("Status", "activity", [STATUS], non_clinicians),
    Section("Hospitals", "hospital", [HOSPITALS], viewers),
    Section("Settings", "gear", [
        Page("Forms", "forms", "card-text", record_keepers, "fields layout own variables"),
        Page("Units", "units", "rulers", record_keepers, "mmol mg/dL measurements laboratory"),
        Page("Hospital", "hospital-details", "hospital", hospital_admins, "details address time zone"),
        Page("Catalogue", "catalogue", "book", site_admins, "variables grades LOINC ICD units"),
        STAFF,
        PEOPLE,
        TRAIL,
        STATUS,
        linked("Single sign-on", "sso-settings", "key", has_staff, "SSO OpenID OIDC login"),
        linked("Add a hospital", "hospital-new", "hospital", site_admins, "new register"),
        linked("Add a variable", "variable-new", "book", site_admins, "new catalogue"),
    ], place="foot"),
    Section("Help", "life-preserver", [
        Page("Manual", "manual", "book", everybody, "help guide documentation how"),
        Page("Ask the site admin", "help", "life-preserver", everybody, "support report problem"),
    ], place="foot"),
    Section("Your account", "person-circle", [
        Page("Your account", "account", "person-circle", everybody, "profile name email settings"),
        Page("Jobs", "jobs", "hourglass-split", staff, "progress running background tasks"),
        HOSPITALS,
        Page("API", "api-docs", "braces", staff, "REST OpenAPI reference programs"),
        linked("Change your password", "account_change_password", "key", everybody),
        linked("Second factor", "mfa_index", "phone", everybody, "2FA MFA authenticator recovery codes"),
        linked("Sign-ins", "sign-ins", "laptop", everybody, "sessions devices log out"),
        linked("API tokens", "api-tokens", "key", staff, "keys"),
    ], place="account"),
]  # fmt: skip


def sections_of(gate: Gate) -> list[Section]:
    """The user's sections, each with only their pages. Daily work of one tab goes by that tab's name."""
    sections, placed = [], set[Page]()
    for whole in SECTIONS:
        section = whole._replace(pages=[p for p in whole.pages if p.is_for(gate) and p not in placed])
        if whole.is_for(gate) and (tabs := section.tabs):
            placed.update(section.pages)
            is_alone = len(tabs) == 1 and section.place == "work"
            sections.append(section._replace(label=tabs[0].label, icon=tabs[0].icon) if is_alone else section)
    return sections


def navigation(request: HttpRequest) -> dict[str, Any]:
    if (
        not getattr(request, "user", None)
        or not request.user.is_authenticated
        or "HX-Request" in request.headers
        or hasattr(request, "lacks_second_factor")
    ):
        return {"is_demo": settings.IS_DEMO}
    gate = gate_of(request)
    sections = sections_of(gate)
    above = {url: each for each in sections for tab in each.tabs if request.path.startswith(url := tab.url)}
    tab_url = max(above, key=len, default="")
    workplaces: dict[int | str, str] = {hospital.pk: hospital.name for hospital in gate.roles}
    if gate.is_site_admin:
        workplaces[ALL_HOSPITALS] = "All hospitals"
    return {
        "is_demo": settings.IS_DEMO,
        "idle_seconds": settings.SESSION_COOKIE_AGE,
        "menu": {
            "work": [each for each in sections if each.place == "work"],
            "foot": [each for each in sections if each.place == "foot"],
            "account": sections[-1],
            "section": above.get(tab_url),
            "tab_url": tab_url,
            "finds_patients": clinicians(gate),
        },
        "workplaces": workplaces,
        "workplace": workplaces.get(request.session.get(SESSION_KEY, ""))
        or next(iter(workplaces.values()), ""),
    }


def _is_queue_empty(request: HttpRequest) -> bool:
    gate = gate_of(request)
    return not (
        tickets.queue(gate).filter(is_waiting=True).exists()
        or waiting_submissions(gate).exists()
        or overdue_letters()
        or steps_to_show(request)
    )


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    if site_admins(gate) and clinicians(gate) and _is_queue_empty(request):
        return redirect("today")
    return redirect(sections_of(gate)[0].url)
