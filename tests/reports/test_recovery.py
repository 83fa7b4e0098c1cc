"""A release of 3,000 patients: what it shows, and what a reader can work out of what it hides."""

from itertools import product

import numpy as np
from scipy import optimize, sparse

from demo.patients import fill_hospital
from hospitals.gate import Gate, Use
from patients.warehouse.cohorts import EVERYBODY
from patients.warehouse.snapshot import open_snapshot
from reports.cell_sums import cell_sums
from reports.figures import ReleasedFigures, live_figures
from reports.narrowing import EVERYTHING
from reports.protection import protect, published
from reports.tallies.cube import CUBE, stored_name
from reports.tallies.followed import narrow
from reports.tallies.tally import Cell
from reports.tallies.totals import BY_SEX, TOTALS
from tests.fixtures.records import add_patient
from tests.reports.test_protection import add

KEYS = ("sex", "band", "period")


def death_tables(release):
    """Each cell of the tables by grade, sex, age and year: its key, and its true and published deaths."""
    figures, scope = ReleasedFigures(release, []), Gate.operator().scope(None, Use.CHARTS)
    grades = [name.split(":")[1] for name in release.tables if name.startswith("totals | total_cholesterol")]
    for grade in [None, *grades]:
        narrowing = EVERYTHING.with_grade("total_cholesterol", grade) if grade else EVERYTHING
        with live_figures(scope, EVERYBODY, narrowing=narrowing) as live:
            for tally in CUBE:
                assert stored_name(tally, narrowing.grades) in release.tables
                published, exact = figures.narrowed(narrowing).cells(tally), live.cells(tally)
                for key, cell in exact.items():
                    where = dict(zip(tally.keys, key, strict=True)) | ({"grade": grade} if grade else {})
                    yield where, cell["deaths"], published.get(key, Cell(deaths=None))["deaths"]


def narrowest_bounds(cells, slack):
    """How closely linear programming over all the tables at once pins each of the larger hidden counts.

    The reader is even told which groups have patients, and which hidden counts are 10 or fewer.
    """
    finest = [where for where, _, _ in cells if set(where) == set(KEYS)]
    grades = {where.get("grade") for where, _, _ in cells}
    unknowns = [where | {"grade": grade} for where, grade in product(finest, grades)]
    sums = (
        sparse.csr_array([[where.items() <= each.items() for each in unknowns] for where, _, _ in cells])
        * 1.0
    )
    low = [0 if shown is None else max(11, shown - slack) for _, _, shown in cells]
    high = [shown + slack if shown else 10 if true <= 10 else np.inf for _, true, shown in cells]
    limits = optimize.LinearConstraint(sums, low, high)
    # Those with the fewest keys take part in the most sums, so they are the easiest to work out.
    targets = sorted(
        (n for n, cell in enumerate(cells) if 1 <= cell[1] <= 10), key=lambda n: len(cells[n][0])
    )
    widths = []
    for target in targets[:40]:
        row = sums[[target]].toarray()[0]
        least, most = (sign * optimize.milp(sign * row, constraints=limits).fun for sign in (1, -1))
        widths.append(round(most - least))
    return widths


def test_rates_are_usable_and_no_small_group_can_be_worked_out(cast, publish, client_of):
    fill_hospital(cast.hospital, 1500, seed=1, lean=True)
    fill_hospital(cast.other_hospital, 1497, seed=2, lean=True)
    for number in "abc":
        add_patient(cast.hospital, number, {"1985-05-05": {}}, sex="other", birth_date="1880-01-01")
    release, viewer = publish(), client_of(cast.viewer)

    def rows(topic, table):
        found = viewer.get(f"/api/v1/releases/{release.pk}/figures/{topic}/").json()["tables"][table]
        return [dict(zip(found["columns"], row, strict=True)) for row in found["rows"]]

    rate = "Age-standardised, per 1,000"
    years = [row for row in rows("year", 1) if row["Dated deaths"] != "hidden"]
    assert sum(row[rate] != "hidden" for row in years) >= max(3, 0.8 * len(years))
    assert all(row[f"{rate}, 95% low"] < row[rate] < row[f"{rate}, 95% high"] for row in rows("gender", 1))

    # The three leave no row of their own, in any table.
    assert "1985" not in [row["Year"] for row in rows("year", 0)]
    assert "100+" not in [row["Age"] for row in rows("age", 0)]
    _, _, other, nobody = rows("gender", 0)
    assert other | {"Sex": ""} == nobody | {"Sex": ""}

    cells = list(death_tables(release))
    assert all(shown is None for _, true, shown in cells if true <= 10)
    widths = narrowest_bounds(cells, slack=4)
    assert min(widths) >= 1
    assert np.median(widths) >= 9
    # The same attempt succeeds if the visible counts are exact.
    assert (
        min(narrowest_bounds([(where, true, shown and true) for where, true, shown in cells], slack=0)) == 0
    )


def test_a_rows_total_does_not_give_its_hidden_cell_away(cast, settings):
    add(cast.hospital, 62, sex="female")
    add(cast.hospital, 53, sex="male")
    errors = []
    for hidden in range(1, 11):
        add(cast.hospital, 1, sex="other")
        with open_snapshot(Gate.operator().scope(None, Use.CHARTS)) as snapshot:
            narrow(snapshot)
            for secret in "abcde":
                settings.SECRET_KEY = f"{secret} {hidden}"
                total, by_sex = (
                    published(t, protect(t, cell_sums(snapshot, t), {})) for t in (TOTALS, BY_SEX)
                )
                guess = total[()]["patients"] - sum(cell["patients"] or 0 for cell in by_sex.values())
                errors.append(guess - hidden)
    assert np.mean(np.equal(errors, 0)) <= 0.2
    assert np.std(errors) > 2.3  # Rounding to the nearest 5 would give 1.4.
