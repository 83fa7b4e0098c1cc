"""The tally behind a release's age-standardised death rates.

A year's deaths in one age band are mostly too few to show. So each death is weighted by its band before
the figure is protected, and the weighted sum rests on all the deaths of the year.

The bands are under 65 (weighted as 35-64), 65-74 and 75+, and each needs more than 10 patients.
"""

from functools import partial

from core.small_counts import FEW, ROUND_TO
from core.statistics.estimate import WITHHELD, Estimate
from core.statistics.rates import poisson_ratio, standard_weights
from patients.warehouse.snapshot import Snapshot
from reports.tallies.follow_up import BROAD_BANDS, follow_up
from reports.tallies.tally import PATIENTS, PER_PERSON_YEARS, PERSON_YEARS, Cell, Kind, Measure, Tally

# Children are a third of the standard population, but few of the patients.
YOUNGEST_WEIGHED = 35
_DEATHS = Measure("timed_deaths", PATIENTS)
# The small grain makes these change between releases only when the deaths do.
_SUMS = [Measure(name, _DEATHS, Kind.AMOUNT, grain=0.001) for name in ("weighted", "squared")]


def _weigh_bands(key: str, members: str, snapshot: Snapshot) -> None:
    """A group gets no weights if a band is small, or if one death would weigh more than rounding hides."""
    weights = standard_weights([YOUNGEST_WEIGHED, *BROAD_BANDS[1:]])
    shares = ", ".join(
        f"({band}, {w / sum(weights)}::DOUBLE)" for band, w in zip(BROAD_BANDS, weights, strict=True)
    )
    snapshot.rows(
        f"""CREATE OR REPLACE TEMP TABLE weights_by_{key} AS SELECT {key}, band, weight FROM (
            SELECT *, share * sum(years) OVER (PARTITION BY {key}) / years AS weight
            FROM (SELECT {key}, band, sum(person_years) AS years FROM ({members}) GROUP BY ALL
                  HAVING count_if(patients) > {FEW} AND years > 0)
            JOIN (VALUES {shares}) shares(band, share) USING (band))
        QUALIFY count(*) OVER (PARTITION BY {key}) = {len(BROAD_BANDS)}
            AND max(weight) OVER (PARTITION BY {key}) <= {ROUND_TO}"""
    )


def weighted_deaths(key: str) -> Tally:
    """By "sex" or by "period"."""
    members = follow_up(edges=BROAD_BANDS, by_sex=key == "sex", by_period=key == "period").members
    return Tally(
        f"standardised by {key}",
        (key,),
        f"""SELECT m.*, if(timed_deaths, weight, 0) AS weighted, weighted * weighted AS squared
            FROM ({members}) m JOIN weights_by_{key} w
            ON m.band = w.band AND m.{key} IS NOT DISTINCT FROM w.{key}""",
        [PATIENTS, _DEATHS, PERSON_YEARS, *_SUMS],
        prepare=partial(_weigh_bands, key, members),
    )


def rate_of(cell: Cell) -> Estimate:
    """With Dobson's limits."""
    deaths, weighted, years = cell["timed_deaths"], cell["weighted"], cell["person_years"]
    if not (deaths and weighted and years and (limits := poisson_ratio(deaths, 1))):
        return WITHHELD
    # Rounding may take the sum of squares below the least that it can be.
    spread = (max(cell["squared"] or 0, weighted**2 / deaths) / deaths) ** 0.5
    return Estimate.of([max(0, weighted + spread * (n - deaths)) / years for n in limits], PER_PERSON_YEARS)
