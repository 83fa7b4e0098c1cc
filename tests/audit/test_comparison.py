import json

import numpy as np
import pytest
from scipy import special

from reports.audit.comparison import compare_rates
from reports.audit.engine import Counts
from reports.audit.funnel import WITHIN
from reports.audit.indicators import INDICATORS
from reports.models import Release
from reports.releases import freeze_release
from tests.audit.admissions import admit_each

STATIN = INDICATORS["statin_at_discharge"]
GRACE = {"heart_attack": "stemi", "killip_class": "3", "sbp": "100 mmHg", "heart_rate": "100"}
GRACE |= {"creatinine": "1 mg/dL", "cardiac_arrest": "no", "st_deviation": "yes", "marker_raised": "yes"}


def statins(given, missed):
    return [
        {"discharge_status": "home", "statin_at_discharge": answer}
        for answer in ["yes"] * given + ["no"] * missed
    ]


def publish(cast):
    job = freeze_release.run_here("Release", owner=cast.site_admin, name="Spring", and_publish=True)
    return Release.objects.get(pk=job.result["release"])


def funnel_rows(answer):
    charts = answer.context.get("charts") or answer.context["sections"][0]["charts"]
    chart = next(chart for chart in charts if "ospitals compared" in chart.title)
    return {row[0]: row[1:] for row in chart.rows}, chart.note


def share_outside(comparisons):
    return np.mean(
        [each.position(s.site.hospital_id) != WITHIN for each in comparisons for s in each.standings]
    )


def simulated_rates(random, spread):
    sizes = random.integers(30, 3000, 30)
    met = random.binomial(sizes, special.expit(1.2 + spread * random.normal(size=30)))
    each = {n: Counts(int(met[n]), int(sizes[n] - met[n])) for n in range(30)}
    return compare_rates(STATIN, Counts(int(met.sum()), int((sizes - met).sum())), each)


@pytest.mark.parametrize(("spread", "most"), [(0, 0.06), (0.3, 0.09)], ids=["by chance", "overdispersed"])
def test_about_one_hospital_in_twenty_is_outside_the_95_percent_limits(spread, most):
    random = np.random.default_rng(1)
    assert 0.035 < share_outside([simulated_rates(random, spread) for _ in range(100)]) < most


def test_an_outlier_does_not_widen_its_own_limits():
    each = {n: Counts(798 + n, 202 - n) for n in range(5)} | {9: Counts(700, 300)}
    comparison = compare_rates(STATIN, Counts(4700, 1300), each)
    assert comparison.position(9) == "below the 99.8% limits" and comparison.position(2) == WITHIN


def test_a_hospital_sees_its_own_exact_figure_beside_rounded_peers(cast, client_of):
    admit_each(cast.hospital, *statins(23, 3))
    admit_each(cast.other_hospital, *statins(62, 13))
    admit_each(cast.practice, *statins(2, 2))
    client = client_of(cast.hospital_admin)
    assert "no peers yet" in client.get("/care/").text
    publish(cast)
    admit_each(cast.hospital, *statins(1, 0), start=100)
    rows, _ = funnel_rows(client.get("/care/indicators/statin_at_discharge/"))
    assert rows["Larkfen Hospital"][:2] == [24, 27]
    assert list(rows) == ["Hospital 1", "Larkfen Hospital"]
    assert all(n % 5 == 0 for k in rows if "Lark" not in k for n in rows[k][:2])
    exact, _ = funnel_rows(client_of(cast.site_admin).get("/care/indicators/statin_at_discharge/"))
    assert exact["Morwick Clinic"][:2] == [62, 75]


def test_a_release_holds_no_indicator_that_rests_on_a_few_patients(cast, client_of):
    admit_each(cast.hospital, *statins(61, 22))
    admit_each(cast.other_hospital, *statins(42, 4))
    release = publish(cast)
    met = {
        tuple(key[1:]): cell["met"]
        for name, rows in release.tables.items()
        for key, cell in rows
        if name.startswith("indicators of care") and key[0] == "statin_at_discharge" and cell["patients"]
    }
    # Four missed at the second hospital. The first knows its own, so the figures of both would tell it that.
    assert met.pop((cast.hospital.pk,)) in (60, 65)
    assert met == {(): None, (2025,): None, (cast.other_hospital.pk,): None}
    assert "Statin at discharge" not in client_of(cast.viewer).get(f"/releases/{release.pk}/care/").text


def test_a_few_more_admissions_do_not_show_in_the_next_release(cast, client_of):
    admit_each(cast.hospital, *statins(61, 22))
    admit_each(cast.other_hospital, *statins(42, 16))
    first = publish(cast)
    admit_each(cast.other_hospital, *statins(0, 6), start=100)
    second = publish(cast)
    names = [name for name in first.tables if name.startswith("indicators of care")]
    assert names and all(json.dumps(first.tables[name]) == json.dumps(second.tables[name]) for name in names)
    assert "Statin at discharge" in client_of(cast.viewer).get(f"/releases/{second.pk}/care/").text
    client = client_of(cast.doctor)
    peers = client.get("/api/v1/care-audit/statin_at_discharge/?period=2025-Q2").json()["peers"]
    assert (peers["rate"]["value"], peers["years"]) == (pytest.approx(100 * 103 / 141, abs=6), "2025")
    assert client.get("/api/v1/care-audit/statin_at_discharge/?sex=male").json()["peers"] is None


def test_a_release_from_before_the_audit_opens_and_gives_no_peers(cast, client_of):
    admit_each(cast.hospital, *statins(30, 15))
    release = publish(cast)
    older = {
        name: rows for name, rows in release.tables.items() if not name.startswith(("indicators", "deaths"))
    }
    Release.objects.update(tables=older, format=1)
    assert "holds no figures for this" in client_of(cast.viewer).get(f"/releases/{release.pk}/care/").text
    for page in ("", "deaths/", "indicators/statin_at_discharge/"):
        assert "holds no indicators" in client_of(cast.doctor).get(f"/care/{page}").text


def test_a_hospital_with_few_deaths_is_not_hidden_from_itself(cast, client_of):
    died, lived = (GRACE | {"discharge_status": status} for status in ("died", "home"))
    admit_each(cast.hospital, *[died] * 6, *[lived] * 20)
    admit_each(cast.other_hospital, *[died] * 13, *[lived] * 60)
    publish(cast)
    rows, note = funnel_rows(client_of(cast.hospital_admin).get("/care/deaths/"))
    risk = special.expit(-7.7035 + 0.0531 * 65 + 0.87 - 1.68 + 0.1823 + 3 * 0.6931 + 0.47 + 0.8755)
    scored, deaths, expected, ratio, _ = rows.pop("Larkfen Hospital")
    assert (scored, deaths, expected, ratio.value) == pytest.approx(
        (26, 6, round(26 * risk, 1), 6 / 26 / risk)
    )
    assert rows.pop("Hospital 1")[1] in (10, 15) and not rows and "is not shown" in note
