"""Creates the demo's hospitals, people and waiting requests. All are made up."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from django.db import transaction

from accounts.models import User
from demo.data_errors import add_data_errors
from demo.feed import send_messages
from demo.first_results import make_first_results
from demo.patients import fill_hospital
from demo.populations import SI_UNITS, Population
from demo.tours import DOMAIN
from hospitals.applications import apply
from hospitals.gate import Gate, Use
from hospitals.models import Hospital, Membership, Role
from hospitals.tickets import report_problem
from patients.models import Patient
from patients.records.entries import Entry
from patients.records.verification import submit, verify, waiting_submissions
from patients.warehouse.cohorts import Cohort
from patients.warehouse.saved_cohorts import save_cohort

Account = dict[str, str | None]
LEFT_TO_VERIFY = 4
COHORTS = {
    "Patients with diabetes": Cohort(findings=("diabetes:yes",)),
    "Heart attack under 55": Cohort(age_max=54, had_attack=True),
}


class Site(NamedTuple):
    name: str
    city: str
    country: str
    time_zone: str
    share: float  # Of all patients.
    doctors: tuple[str, ...]
    population: Population
    login: str = ""  # Its first doctor signs in under this name.
    is_practice: bool = False


_INDIAN_NAMES = {"south_asian": 70.0, "devanagari": 22.0, "single_name": 8.0}
_CONTINENTAL_NAMES = {"continental": 70.0, "iberian": 12.0, "cyrillic": 10.0, "arabic": 8.0}
_GENERAL, _DISTRICT = "Alderwick General Hospital", "Thornmere District Hospital"
SITES = [
    Site(
        *(_GENERAL, "Alderwick", "United Kingdom", "Europe/London", 0.39),
        ("Dr Imogen Thorne", "Dr Kwesi Appiah", "Dr Leena Varghese"),
        Population("AG", smokers=0.32, emergencies=0.2, winter_excess=0.3, has_letters=True, units=SI_UNITS),
        login="doctor",
    ),
    Site(
        *("Nilgiri Heart Institute", "Devagiri", "India", "Asia/Kolkata", 0.27),
        ("Dr Arvind Raman", "Dr Shalini Bose"),
        Population(
            "NH",
            mean_age=54,
            smokers=0.24,
            metabolic_shift=0.4,
            blanks=0.09,
            names=_INDIAN_NAMES,
            emergencies=0.22,
            door_to_wire=40,
            night_delay=1.1,
            hours_to_angiography=18,
            lysis=0.28,
            lapses=0.05,
        ),
        login="second.doctor",
    ),
    Site(
        *("Sankt Odilien Klinik", "Lindenau", "Germany", "Europe/Berlin", 0.23),
        ("Dr Annika Rehberg", "Dr Milan Horák"),
        Population(
            "SO",
            61,
            0.34,
            winter_excess=0.3,
            fatality=1.6,
            prescribing=0.4,
            blanks=0.04,
            names=_CONTINENTAL_NAMES,
            emergencies=0.25,
            door_to_wire=60,
            night_delay=1.6,
            hours_to_angiography=48,
            lapses=0.11,
        ),
    ),
    Site(
        *(_DISTRICT, "Thornmere", "United Kingdom", "Europe/London", 0.08),
        ("Dr Owain Pritchard",),
        Population(
            "TD",
            62,
            winter_excess=0.3,
            emergencies=0.28,
            hours_to_angiography=58,
            lapses=0.08,
            units=SI_UNITS,
            name=_DISTRICT,
            sends_to=_GENERAL,
        ),
    ),
    Site(
        *("Harbour Lane Practice", "Port Ellery", "Ireland", "Europe/Dublin", 0.03),
        ("Dr Niamh Costigan",),
        Population("HL", mean_age=55, blanks=0.14, emergencies=0, units=SI_UNITS),
        login="independent.doctor",
        is_practice=True,
    ),
]


@transaction.atomic
def create_registry(patients: int, progress: Callable[[str], object]) -> list[Account]:
    """One transaction, so that an interrupted first start leaves nothing. Returns who can sign in."""
    accounts: list[Account] = []

    def add_account(role: str, login: str, name: str, hospital: Hospital | None = None) -> User:
        password = secrets.token_urlsafe(12)
        user = _add_person(login, name, password, hospital, role)
        place = hospital.name if hospital else None
        accounts.append({"role": role, "email": user.email, "password": password, "hospital": place})
        return user

    site_admin = add_account("site_admin", "admin", "Rosalind Achebe")
    hospitals = [_add_hospital(site) for site in SITES]
    admin = add_account(Role.ADMIN.value, "hospital.admin", "Callum Whitaker", hospitals[0])
    add_account(Role.NURSE.value, "nurse", "Harpreet Sandhu", hospitals[0])
    researcher = add_account(Role.RESEARCHER.value, "researcher", "Tobias Lindqvist", hospitals[0])
    doctors: list[User] = []
    counts = [int(patients * site.share) for site in SITES]
    counts[0] += patients - sum(counts)
    for site, hospital in zip(SITES, hospitals, strict=True):
        if site.login:
            doctor = add_account(Role.DOCTOR.value, site.login, site.doctors[0], hospital)
            if site.is_practice:
                Membership.objects.create(user=doctor, hospital=hospital, role=Role.ADMIN)
            doctors.append(doctor)
        for name in site.doctors[bool(site.login) :]:
            _add_person(name.split()[1].lower(), name, None, hospital, Role.DOCTOR)
    sent: dict[str, list[list[Entry]]] = {}
    for seed in sorted(range(len(SITES)), key=lambda seed: not SITES[seed].population.sends_to):
        site, count = SITES[seed], counts[seed]
        progress(f"Making up {count:,} patients for {site.name}")
        sent[site.population.sends_to] = fill_hospital(
            hospitals[seed], count, seed, population=site.population, transferred_in=sent.get(site.name, [])
        )
    add_account("viewer", "viewer", "Petra Vasquez")
    add_data_errors(Gate(doctors[0]), hospitals[0])
    send_messages(Gate(admin), Gate(doctors[0]), hospitals[0])
    _leave_requests(Gate(doctors[0]))
    _verify_most_records(Gate(site_admin), Gate(doctors[-1]), hospitals[-1])
    for name, cohort in COHORTS.items():
        save_cohort(Gate(researcher), Gate(researcher).scope(hospitals[0].pk, Use.ANALYSES), name, cohort)
    make_first_results.submit(
        "Prepare the demo",
        site_admin=site_admin.pk,
        researcher=researcher.pk,
        doctors=[doctor.pk for doctor in doctors],
    )
    return accounts


def _add_hospital(site: Site) -> Hospital:
    return Hospital.objects.create(
        name=site.name,
        city=site.city,
        country=site.country,
        time_zone=site.time_zone,
        licence_number=f"DEMO-{site.population.prefix}",
        is_practice=site.is_practice,
        is_synthetic=True,
        usual_units=site.population.units,
    )


def _add_person(login: str, name: str, password: str | None, hospital: Hospital | None, role: str) -> User:
    user = User.objects.create_user(
        f"{login}@{DOMAIN}", password, name=name, is_site_admin=role == "site_admin"
    )
    if hospital:
        Membership.objects.create(user=user, hospital=hospital, role=role)
    return user


def _verify_most_records(site_admin: Gate, doctor: Gate, practice: Hospital) -> None:
    ids = list(Patient.objects.visible_to(doctor).order_by("pk").values_list("pk", flat=True))
    if ids:
        submit(doctor, practice)
    if len(ids) > LEFT_TO_VERIFY:
        verify(site_admin, waiting_submissions(site_admin).filter(patient_id__lt=ids[-LEFT_TO_VERIFY]))


def _leave_requests(doctor: Gate) -> None:
    applicant = _add_person("applicant", "Marta Quiroga", None, None, "viewer")
    apply(
        Gate(applicant),
        kind="hospital",
        subject="Hospital del Valle Alto",
        name=applicant.name,
        licence_number="DEMO-VA",
        city="Valle Alto",
        country="Spain",
        time_zone="Europe/Madrid",
    )
    report_problem(
        doctor,
        "Could the catalogue have apolipoprotein B?",
        "Our laboratory now reports it with every lipid panel, in g/L.",
    )
