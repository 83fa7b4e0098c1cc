"""Keeps the catalogue in memory, and reads it again whenever somebody has changed it.

There is one shared catalogue. A hospital's own variables are only in the catalogue asked for in its name.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain

from django.db.models import Count, Max

from hospitals.gate import Scope
from patients.catalogue.built_in import built_in_variables
from patients.catalogue.spelling import fold_name
from patients.models import Variable

BRANCHES = ("disease_types", "symptoms_findings", "causes", "treatments")
SECTIONS = dict(Variable.Section.choices) | {"": "Other"}  # The heading of each `Catalogue.section`.


class Catalogue(dict[str, Variable]):
    """Variables and groups by key. It is shared between threads, so treat it as read-only."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        super().__init__({variable.key: variable for variable in variables})

    def __reduce__(self) -> tuple[type["Catalogue"], tuple[list[Variable]]]:
        return Catalogue, (list(self.values()),)

    @cached_property
    def recordable(self) -> list[Variable]:
        return [variable for variable in self.values() if variable.kind != Variable.Kind.GROUP]

    def is_time(self, key: str) -> bool:
        return key in self and self[key].kind == Variable.Kind.TIME

    @cached_property
    def treatments(self) -> frozenset[str]:
        """What is done for a patient. It goes with bad outcomes because the ill are the ones who get it."""
        return frozenset(key for key in self if "treatments" in [above.key for above in self.ancestors(key)])

    def ancestors(self, key: str) -> list[Variable]:
        """Nearest first, so the last is one of the four branches."""
        parent = self[key].parent_id
        return [self[parent], *self.ancestors(parent)] if parent else []

    def children(self, key: str | None) -> list[Variable]:
        return [variable for variable in self.values() if variable.parent_id == key]

    def section(self, key: str) -> str:
        return next((above.section for above in [self[key], *self.ancestors(key)] if above.section), "")

    def named(self, name: str) -> Variable | None:
        """By key, name, synonym or LOINC code, in any case or spacing."""
        exact = self.get(name)
        return exact if exact and exact.kind != Variable.Kind.GROUP else self._by_name.get(fold_name(name))

    def search(self, text: str) -> list[Variable]:
        """Those with the text in their key, a name or a code."""
        wanted = fold_name(text)
        return [
            variable
            for variable in self.values()
            if any(wanted in fold_name(name) for name in [*variable.names, *chain(*variable.codes.values())])
        ]

    def finding_label(self, finding: str) -> str:
        """A finding is written "variable:level", such as "ldl:very_high"."""
        key, level = finding.split(":", 1)
        return self[key].finding(level)

    @cached_property
    def _by_name(self) -> dict[str, Variable]:
        """A name keeps its local meaning when a built-in or shared variable later takes it too."""
        built_in = [variable for variable in self.recordable if variable.key in built_in_variables()]
        added = [variable for variable in self.recordable if variable.key not in built_in_variables()]
        names: dict[str, Variable] = {}
        for variables in (
            built_in,
            [v for v in added if not v.hospital_id],
            [v for v in added if v.hospital_id],
        ):
            for variable in reversed(variables):
                spellings = [variable.name, *variable.synonyms, *variable.codes.get("loinc", [])]
                names |= dict.fromkeys(map(fold_name, spellings), variable)
            names |= {fold_name(variable.key): variable for variable in variables}
        return names


def current_catalogue(hospital_id: int | None = None) -> Catalogue:
    """The shared variables, with that hospital's own. Name the hospital wherever its records are read.

    One small query. Call it once per request or job, and pass the result on.
    """
    state = Variable.objects.aggregate(changed_at=Max("changed_at"), count=Count("key"))
    catalogues = _catalogues_as_of(**state)
    return catalogues.get(hospital_id) or catalogues[None]


def catalogue_for(scope: Scope) -> Catalogue:
    """Only a hospital's own staff, looking at it alone, see its own variables."""
    return current_catalogue(None if scope.verified_only else scope.hospital_id)


@lru_cache(maxsize=1)
def _catalogues_as_of(changed_at: object, count: int) -> dict[int | None, Catalogue]:
    variables = list(Variable.objects.all())
    return {
        owner: Catalogue(variable for variable in variables if variable.hospital_id in (None, owner))
        for owner in {None, *(variable.hospital_id for variable in variables)}
    }
