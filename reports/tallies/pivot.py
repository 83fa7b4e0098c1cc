"""The tally behind the pivot table, which crosses any two attributes of a patient."""

from collections.abc import Callable
from typing import Any, NamedTuple

from core.words import capitalised
from patients.catalogue.current import Catalogue
from patients.records.entries import DEATH_CAUSES, SEXES
from patients.warehouse.snapshot import Snapshot
from reports.narrowing import OLDEST_BAND
from reports.tallies.follow_up import band_label
from reports.tallies.followed import NEW_ATTACKS
from reports.tallies.tally import OUTCOMES, Tally
from reports.tallies.totals import WHOLE_RECORD

INDEX, ARRIVAL, DISCHARGE = "index", "arrival", "discharge"
MOMENTS = {
    INDEX: "At the first visit",
    ARRIVAL: "On arrival with the first heart attack",
    DISCHARGE: "By the end of the first heart attack's stay",
}
# The patients who had a heart attack, with it as their index and their follow-up counted from it.
_AT_FIRST_ATTACK = f"""(SELECT p.* REPLACE (a.day AS index_day, a.age AS index_age,
        if(first_day < a.day, least(a.day, ends), first_day) AS first_day),
        encounter AS stay, coalesce(discharge_day, a.day) AS left_on
    FROM followed p
    JOIN (SELECT DISTINCT ON (patient) * FROM {NEW_ATTACKS} ORDER BY ordinal) a USING (patient))"""


class Dimension(NamedTuple):
    label: str
    sql: str  # Empty for a variable, which is read at the chosen moment.
    levels: dict[Any, str] = {}  # In order. Without them, values sort themselves.
    name: Callable[[Any], str] = str

    def label_of(self, value: Any) -> str:
        return "Not recorded" if value is None else self.levels.get(value) or self.name(value)

    def in_order(self, values: set[Any]) -> list[Any]:
        listed = [value for value in self.levels if value in values]
        return listed + sorted(values - set(listed), key=lambda value: (value is None, value))


def dimensions(
    catalogue: Catalogue, hospitals: dict[int, str], event: str = "the first visit"
) -> dict[str, Dimension]:
    year = "if(is_calendar, year(DATE '1970-01-01' + index_day), NULL)"
    band = f"if(index_age >= {OLDEST_BAND}, {OLDEST_BAND}, index_age // 10 * 10)"
    own = {
        "age": Dimension(f"Age at {event}", band, name=lambda band: band_label(band, 10)),
        "sex": Dimension("Sex", "sex", SEXES),
        "year": Dimension(f"Year of {event}", year),
        "hospital": Dimension("Hospital", "hospital", hospitals),
        "heart_attack": Dimension("Heart attack", "attacks > 0", {True: "Had one", False: "Had none"}),
        "death_cause": Dimension(
            "Cause of death", "if(NOT is_dead, 'alive', death_cause)", DEATH_CAUSES | {"alive": "Alive"}
        ),
    }
    variables = {
        variable.key: Dimension(
            variable.label, "", {code: capitalised(text) for code, text in variable.levels.items()}
        )
        for variable in sorted(catalogue.recordable, key=lambda variable: variable.label.casefold())
        if variable.levels and variable.key not in own
    }
    return own | variables


def _by_end_of_stay(facts: str) -> str:
    """The last answer of the stay, or else an earlier one that still holds."""
    return f"""SELECT DISTINCT ON (patient) patient, if(end_day < index_day, 'no', level) AS level
        FROM {facts} JOIN {_AT_FIRST_ATTACK} USING (patient) JOIN variables USING (variable)
        WHERE encounter = stay OR (day <= left_on AND (carries_forward OR day >= index_day))
        ORDER BY coalesce(end_day < index_day, false), day DESC, is_at_discharge DESC, time DESC, level"""


def crossed(catalogue: Catalogue, moment: str, *names: str) -> Tally:
    known, columns, joins, parameters = dimensions(catalogue, {}), [], "", {}
    keys = tuple(f"side_{number}" for number in range(len(names)))
    patients = "followed" if moment == INDEX else _AT_FIRST_ATTACK
    for key, name in zip(keys, names, strict=True):
        columns.append(f"{known[name].sql} AS {key}" if known[name].sql else key)
        if not known[name].sql:
            facts = f"(FROM facts WHERE variable = ${key})"
            levels = _by_end_of_stay(facts) if moment == DISCHARGE else Snapshot.known_at(patients, facts)
            joins += f" LEFT JOIN (SELECT patient, level AS {key} FROM ({levels})) USING (patient)"
            parameters[key] = name
    members = f"SELECT {', '.join([*columns, WHOLE_RECORD])} FROM {patients} {joins}"
    return Tally(f"pivot {moment} {names}", keys, members, OUTCOMES, parameters)
