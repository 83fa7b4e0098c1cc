"""The tally behind the pivot table, which crosses any two attributes of a patient."""

from collections.abc import Callable
from typing import Any, NamedTuple

from patients.catalogue.current import Catalogue
from patients.records.entries import DEATH_CAUSES, SEXES
from patients.warehouse.snapshot import Snapshot
from reports.tallies.follow_up import OLDEST_BAND, band_label
from reports.tallies.tally import OUTCOMES, Tally
from reports.tallies.totals import WHOLE_RECORD


class Dimension(NamedTuple):
    label: str
    sql: str  # Empty for a variable, which is read at the index visit.
    levels: dict[Any, str] = {}  # In order. Without them, values sort themselves.
    name: Callable[[Any], str] = str

    def label_of(self, value: Any) -> str:
        return "Not recorded" if value is None else self.levels.get(value) or self.name(value)

    def in_order(self, values: set[Any]) -> list[Any]:
        listed = [value for value in self.levels if value in values]
        return listed + sorted(values - set(listed), key=lambda value: (value is None, value))


def dimensions(catalogue: Catalogue, hospitals: dict[int, str]) -> dict[str, Dimension]:
    year = "if(is_calendar, year(DATE '1970-01-01' + index_day), NULL)"
    band = f"if(index_age >= {OLDEST_BAND}, {OLDEST_BAND}, index_age // 10 * 10)"
    own = {
        "age": Dimension("Age at the first visit", band, name=lambda band: band_label(band, 10)),
        "sex": Dimension("Sex", "sex", SEXES),
        "year": Dimension("Year of the first visit", year),
        "hospital": Dimension("Hospital", "hospital", hospitals),
        "heart_attack": Dimension("Heart attack", "attacks > 0", {True: "Had one", False: "Had none"}),
        "death_cause": Dimension(
            "Cause of death", "if(NOT is_dead, 'alive', death_cause)", DEATH_CAUSES | {"alive": "Alive"}
        ),
    }
    variables = {
        variable.key: Dimension(
            variable.label, "", {code: text[0].upper() + text[1:] for code, text in variable.levels.items()}
        )
        for variable in sorted(catalogue.recordable, key=lambda variable: variable.label.casefold())
        if variable.levels and variable.key not in own
    }
    return own | variables


def crossed(catalogue: Catalogue, *names: str) -> Tally:
    known, columns, joins, parameters = dimensions(catalogue, {}), [], "", {}
    keys = tuple(f"side_{number}" for number in range(len(names)))
    for key, name in zip(keys, names, strict=True):
        columns.append(f"{known[name].sql} AS {key}" if known[name].sql else key)
        if not known[name].sql:
            at_index = Snapshot.known_at("patients", f"(FROM facts WHERE variable = ${key})")
            joins += f" LEFT JOIN (SELECT patient, level AS {key} FROM ({at_index})) USING (patient)"
            parameters[key] = name
    members = f"SELECT {', '.join(columns)}, {WHOLE_RECORD} FROM patients {joins}"
    return Tally(f"pivot {names}", keys, members, OUTCOMES, parameters)
