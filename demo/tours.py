"""Each role's tour of the demo: a few real pages, and what to notice on each."""

from collections.abc import Callable
from typing import NamedTuple

from django.urls import reverse

from hospitals.gate import Gate
from hospitals.models import Role
from mining.analyses.utility.matches import latest_confirmed
from mining.models import Analysis, RiskModel
from mining.prediction.services import work_lists
from mining.prediction.stages import risk_of
from patients.exchange.feeds.access import feeds_of
from patients.models import NoteProposal, Patient, Reminder
from patients.search.today import Kind, Line, Today
from reports.releases import latest_release

DOMAIN = "demo.example"  # Of the demo's own accounts.

# Gives a page's address, or None while the page has nothing to show.
Place = Callable[[Gate], str | None]


class Stop(NamedTuple):
    title: str
    text: str
    place: Place


class Tour(NamedTuple):
    role: str  # As in "a tour for a doctor".
    stops: list[Stop]


def _page(url_name: str, *arguments: str) -> Place:
    return lambda gate: reverse(url_name, args=arguments)


def _result(kind: str) -> Place:
    def place(gate: Gate) -> str | None:
        first = Analysis.objects.visible_to(gate).filter(kind=kind).order_by("pk").first()
        return first.get_absolute_url() if first else None

    return place


def _release(topic: str) -> Place:
    def place(gate: Gate) -> str | None:
        release = latest_release()
        return reverse("release-topic", args=[release.pk, topic]) if release else None

    return place


def _patterns(gate: Gate) -> str | None:
    analysis, _ = latest_confirmed(gate, next(iter(gate.roles)).pk)
    return analysis.get_absolute_url() if analysis else None


def _first_line(gate: Gate, kind: Kind) -> Line | None:
    (card,) = Today(gate, next(iter(gate.roles))).cards({kind: slice(1)})
    return next(iter(card.lines), None)


def _patient_with_attack(gate: Gate) -> str | None:
    """The first who came to the ward, or else the one who was last seen."""
    patients = Patient.objects.visible_to(gate).filter(attacks__gt=0, is_dead=False)
    on_the_ward = Reminder.objects.filter(kind=Kind.IN_HOSPITAL, patient__in=patients).order_by(
        "first_day", "pk"
    )
    patient = on_the_ward[0].patient if on_the_ward else patients.order_by("-recency", "pk").first()
    return patient.get_absolute_url() if patient else None


def _unfinished_admission(gate: Gate) -> str | None:
    line = _first_line(gate, Kind.INCOMPLETE) or _first_line(gate, Kind.IN_HOSPITAL)
    return line.url if line else None


def _highest_risks(gate: Gate) -> str | None:
    lists = (each for each in work_lists(gate) if risk_of(each.model.outcome) == "first_attack")
    return next((each.get_absolute_url() for each in lists), None)


def _shared_model(gate: Gate) -> str | None:
    first = RiskModel.objects.visible_to(gate).filter(is_synthetic=True).order_by("pk").first()
    return first.get_absolute_url() if first else None


def _letters(gate: Gate) -> str | None:
    proposals = NoteProposal.objects.filter(patient__in=Patient.objects.visible_to(gate))
    return reverse("notes-review") if proposals.filter(is_dismissed=False).exists() else None


def _feed(gate: Gate) -> str | None:
    feed = feeds_of(gate).order_by("pk").first()
    return feed.get_absolute_url() if feed else None


_TODAY = Stop(
    "Start the day",
    "Today lists who is in hospital, what their records still lack, and whose follow-up is due. "
    "Each line opens the record where it needs you.",
    _page("today"),
)
_AUDIT = Stop(
    "See how well patients are cared for",
    "Every quality indicator is counted from the admissions. Open one to see the admissions that missed it.",
    _page("care"),
)
_PATTERNS = Stop(
    "Find what goes with a heart attack",
    "Each confirmed pattern also held in patients that the search never saw. Look for smoking, "
    "hypertension and a family history: in these made-up patients, they do most harm together.",
    _patterns,
)

# Somebody with several roles gets the first tour that fits.
TOURS = {
    "site_admin": Tour(
        "a site admin",
        [
            Stop(
                "Decide what waits for you",
                "Applications from hospitals and requests for help arrive here. Open one to answer it. "
                "With no mail server, an approval shows you the link to pass on.",
                _page("queue"),
            ),
            Stop(
                "Verify a practice's records",
                "An independent doctor's records join the pooled figures only once you have verified them. "
                "Opening one is the only way for you to see a patient's name.",
                _page("verifying"),
            ),
            Stop(
                "Compare the hospitals",
                "Deaths are set against those expected of each hospital's own patients. "
                "Only a site admin sees all hospitals by name.",
                _page("report-topic", "hospitals"),
            ),
            Stop(
                "Choose the shared risk model",
                "Its card shows how well it did on patients that it had not seen. "
                "Once you activate a model, every hospital can use it.",
                _shared_model,
            ),
            Stop(
                "Publish figures",
                "A release freezes the registry's figures, hides counts of 1 to 10 and rounds the rest. "
                "It is all that viewers see, and you can withdraw it.",
                _release("overview"),
            ),
        ],
    ),
    Role.DOCTOR: Tour(
        "a doctor",
        [
            _TODAY,
            Stop(
                "Open a patient",
                "This patient came with a heart attack. The page shows what has happened, what is still "
                "open, and their risk with its reasons.",
                _patient_with_attack,
            ),
            _AUDIT,
            _PATTERNS,
            Stop(
                "Know whom to call first",
                "These patients have the highest risk of a first heart attack, each with the findings that "
                "raise it. Every later stage has a list of its own.",
                _highest_risks,
            ),
            Stop(
                "Follow the years",
                "The dashboard says in words what it finds. "
                "Every chart has its table and its download, and a filter narrows them all.",
                _page("report-topic", "year"),
            ),
        ],
    ),
    Role.NURSE: Tour(
        "a nurse",
        [
            _TODAY,
            Stop(
                "Complete an admission",
                "An admission is entered stage by stage, as things happen. This one still has blanks, "
                "and a blank never counts as a no.",
                _unfinished_admission,
            ),
            Stop(
                "Let the letters fill the gaps",
                "CardioMine has read the referral letters, and lists what they say and the records lack. "
                "Nothing joins a record until you accept it.",
                _letters,
            ),
            Stop(
                "Settle what the laboratory sent",
                "Results arrive here without typing. One test came under a code that nobody has mapped, "
                "and one patient under a second number.",
                _feed,
            ),
            _AUDIT,
        ],
    ),
    Role.RESEARCHER: Tour(
        "a researcher",
        [
            Stop(
                "Describe the patients",
                "This is the first table of a paper, with women beside men. You never see a patient's name.",
                _result("baseline"),
            ),
            Stop(
                "Compare survival",
                "The curves compare patients with and without diabetes, and the hazard ratio allows for age.",
                _result("survival"),
            ),
            Stop(
                "See what is changing",
                "Heart attacks are counted by month, with their trend and a forecast. "
                "They rise because this registry grew, and there are more of them in winter.",
                _result("series"),
            ),
            Stop(
                "Find kinds of patient",
                "Patients who resemble each other form a class. See what sets each apart, and how it fared.",
                _result("classes"),
            ),
            _PATTERNS,
            Stop(
                "Ask your own question",
                "One click answers most of these. Any result can then be narrowed to a cohort and run again.",
                _page("analyses"),
            ),
        ],
    ),
    Role.ADMIN: Tour(
        "a hospital admin",
        [
            Stop(
                "Invite your staff",
                "Paste some email addresses and choose a role. Somebody whom you remove loses access at "
                "once, and what they entered stays.",
                _page("staff"),
            ),
            Stop(
                "Watch the laboratory's feed",
                "You see what has arrived and what is waiting, and never a patient. "
                "Map the unknown code to NT-proBNP, and its results join the records.",
                _feed,
            ),
            Stop(
                "See how well patients are cared for",
                "Every quality indicator is counted from your hospital's admissions, "
                "and set beside the published figures of all hospitals.",
                _page("care"),
            ),
            Stop(
                "See who did what",
                "Every sign-in, change and opened record is here, and nobody can alter it. "
                "It holds no patient's name.",
                _page("audit"),
            ),
        ],
    ),
    "viewer": Tour(
        "a viewer",
        [
            Stop(
                "Read the published figures",
                "They cover all hospitals together. Small counts are hidden and the rest are rounded, "
                "so that nobody can be recognised.",
                _release("overview"),
            ),
            Stop(
                "See who falls ill",
                "The death rate rises with age. Every chart has a table and a download.",
                _release("age"),
            ),
            Stop(
                "See how well hospitals care",
                "Each line is a step of good care, with the share of patients who got it.",
                _release("care"),
            ),
            Stop(
                "Find a hospital",
                "These hospitals and independent doctors take part. Search by name or place.",
                _page("directory"),
            ),
        ],
    ),
}


def tour_of(gate: Gate) -> Tour | None:
    """Only the demo's own accounts have one, since it shows what was made for them."""
    if not (gate.user and gate.user.email.endswith(f"@{DOMAIN}")):
        return None
    roles = {"viewer"}.union(*gate.roles.values(), ["site_admin"] if gate.is_site_admin else [])
    return next(tour for role, tour in TOURS.items() if role in roles)
