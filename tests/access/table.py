"""The words in which each file of areas/ says who may use its URLs. Its `rows(cast)` returns `Url`s."""

from dataclasses import dataclass, field
from typing import Any

from django.urls import reverse

# The rows that an area makes belong to cast.hospital, and to cast.doctor if they have an owner.
NOBODY = frozenset()
SITE_ADMIN = frozenset({"site_admin"})
HOSPITAL_ADMIN = frozenset({"hospital_admin"})
DOCTOR = frozenset({"doctor"})
NURSE = frozenset({"nurse"})
RESEARCHER = frozenset({"researcher"})
OUTSIDER = frozenset({"outsider"})  # A doctor of cast.other_hospital.
OUTSIDE_ADMIN = frozenset({"outside_admin"})
INDEPENDENT = frozenset({"independent"})  # The doctor of cast.practice.
VIEWER = frozenset({"viewer"})
SIGNED_OUT = frozenset({"suspended", "stranger"})  # The first was signed in, as a doctor of cast.hospital.
# It sends its secret, and is turned away from all that is not open to strangers. EVERYBODY is the people.
FEED = frozenset({"feed"})

ANY_DOCTOR = DOCTOR | OUTSIDER | INDEPENDENT
CLINICIAN = DOCTOR | NURSE  # Those of cast.hospital who see named patients.
ANY_CLINICIAN = ANY_DOCTOR | NURSE
ANALYST = DOCTOR | RESEARCHER
ANY_ANALYST = ANY_DOCTOR | RESEARCHER
OWN_STAFF = DOCTOR | NURSE | RESEARCHER | HOSPITAL_ADMIN
ANY_HOSPITAL_ADMIN = HOSPITAL_ADMIN | OUTSIDE_ADMIN
ANY_STAFF = ANY_DOCTOR | OWN_STAFF | ANY_HOSPITAL_ADMIN | SITE_ADMIN
SIGNED_IN = ANY_STAFF | VIEWER
EVERYBODY = SIGNED_IN | SIGNED_OUT

METHODS = ("get", "post", "put", "patch", "delete")


@dataclass
class Url:
    """Who is let in, by method. Everybody else is refused, and so is every method that is left out."""

    name: str
    args: Any = ()  # One value, or a tuple.
    get: frozenset = NOBODY
    post: frozenset = NOBODY
    put: frozenset = NOBODY
    patch: frozenset = NOBODY
    delete: frozenset = NOBODY
    query: dict = field(default_factory=dict)
    # A body that works: a form for a page, JSON for the API. With none, a 400 counts as being let in.
    data: dict = field(default_factory=dict)
    # Values for `data` that name another hospital's rows. Each has to be refused, with nothing saved.
    foreign: dict = field(default_factory=dict)
    # Text, and exactly who finds it in the answer to a GET.
    shows: dict = field(default_factory=dict)

    @property
    def path(self):
        args = self.args if isinstance(self.args, tuple | list) else [self.args]
        return reverse(self.name, args=args, query=self.query)
