import math

import pytest
from django.utils import timezone

from core.statistics.regression import yearly_rate_ratio
from patients.catalogue.current import current_catalogue
from reports.figures import ReleasedFigures
from reports.models import Release
from reports.tallies.tally import Cell
from reports.topics.outcomes import outcome_plot
from reports.topics.overview import headlines
from tests.fixtures.records import add_patients, entries


def test_two_years_give_the_plain_rate_ratio_and_its_interval():
    reach = math.exp(1.959964 * math.sqrt(1 / 40 + 1 / 30))
    found = yearly_rate_ratio([(60, 2020, 40, 1000), (60, 2021, 30, 1500)])
    assert found == pytest.approx((0.5, 0.5 / reach, 0.5 * reach))


def test_patients_who_grow_older_do_not_hide_a_fall():
    young = [(50, 2015 + n, 0.01 * 0.9**n * (1000 - 200 * n), 1000 - 200 * n) for n in range(5)]
    old = [(80, 2015 + n, 0.1 * 0.9**n * (100 + 200 * n), 100 + 200 * n) for n in range(5)]
    assert yearly_rate_ratio(young + old).value == pytest.approx(0.9)


@pytest.mark.parametrize("cells", [[(60, 2020, 30, 90)], [(60, 2020, 30, 90), (60, 2021, 0, 90)]])
def test_deaths_of_one_year_give_no_trend(cells):
    assert yearly_rate_ratio(cells) is None


def test_a_year_with_almost_no_follow_up_is_not_drawn():
    cells = [Cell(timed_deaths=20, person_years=900), Cell(timed_deaths=0, person_years=0.4)]
    plot = outcome_plot(["2020", "2021"], cells)
    assert [estimate.value for estimate in plot.series[-1].estimates] == [
        pytest.approx(22.22, abs=0.01),
        None,
    ]
    assert "2021" in plot.note


def test_the_year_tab_says_whether_the_rate_falls(cast, client_of):
    start, catalogue = timezone.localdate().year - 9, current_catalogue()

    def fill(hospital, years_to_death):
        ends = [{"death_date": f"{start + years}-12-01"} for years in years_to_death]
        ends += [{"last_known_alive": f"{start + 6}-12-31"}] * (100 - len(ends))
        person = {"sex": "male", "birth_date": f"{start - 61}-01-01"}
        visits = {f"{start}-01-01": {}}
        add_patients(
            hospital, {str(n): entries(visits, catalogue, **person, **end) for n, end in enumerate(ends)}
        )

    fill(cast.hospital, [0] * 12 + [1] * 8 + [2] * 3 + [5])
    fill(cast.other_hospital, [5, 6] * 40)
    ours, theirs = (client_of(user).get("/reports/year/").text for user in (cast.doctor, cast.outsider))
    assert "The death rate is falling." in ours
    assert "The death rate is rising." in theirs


def test_the_rate_of_a_year_whose_survivors_are_not_yet_seen_again_is_no_headline(cast, client_of, publish):
    year, catalogue = timezone.localdate().year, current_catalogue()
    ends = [{"death_date": f"{year - ago}-06-01"} for ago in (1, 2, 3) for _ in range(20)]
    ends += [{"last_known_alive": f"{year - 1}-02-01"}] * 60
    visits = {f"{year - 3}-01-01": {}}
    people = {
        str(n): entries(visits, catalogue, birth_date="1950-01-01", **end) for n, end in enumerate(ends)
    }
    add_patients(cast.hospital, people)
    assert client_of(cast.doctor).get("/reports/year/").text.count(f"to draw a rate for {year - 1}.") == 2
    for period, is_marked in [(year - 1, True), (year - 2, False)]:
        page = client_of(cast.doctor).get("/reports/year/", {"period": period}).text
        assert ("Death rate (not settled)" in page) == is_marked
    publish()
    release = Release.objects.get()

    def years_named():
        *_, deaths, rate = headlines(ReleasedFigures(release, []))
        return [int(stat.latest.split(";")[0][-4:]) for stat in (deaths, rate)]

    assert years_named() == [year - 1, year - 2]
    release.created_at = release.created_at.replace(year=year - 1, day=1)  # Its last year stays unfinished.
    assert years_named() == [year - 2, year - 3]


def test_a_hospital_is_compared_in_its_own_years_with_all_its_deaths(cast, client_of, publish):
    catalogue = current_catalogue()

    def people(count, age, first, last, died=False):
        end = {"death_date" if died else "last_known_alive": f"{last}-12-01"}
        record = entries({f"{first}-01-01": {}}, catalogue, birth_date=f"{first - age}-01-01", **end)
        return {f"{age} {first} {last} {died} {n}": record for n in range(count)}

    # The other hospital had no death for twenty years, and then a higher rate than ours in both of our years.
    ours = people(80, 61, 2020, 2021) | people(12, 61, 2020, 2020, True) | people(6, 61, 2020, 2021, True)
    add_patients(cast.hospital, ours | people(6, 41, 2020, 2021, True))
    theirs = people(40, 61, 2020, 2020, True) | people(40, 61, 2020, 2021, True)
    add_patients(cast.other_hospital, theirs | people(100, 50, 2000, 2019))
    publish()
    ours, theirs = (client_of(user).get("/reports/year/").text for user in (cast.doctor, cast.outsider))
    assert "lower than in all hospitals" in ours
    assert "24 deaths, where the published rates for the same years" in ours
    assert "Cannot be told" in theirs
