"""The analysis of a series on the records, and the CUSUM's signals in the audit and on Today."""

import json
from datetime import date, datetime, time, timedelta
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from django.utils import timezone

from config.commands.analyse.subcommands import command_for
from core.errors import UserError
from mining.analyses.export import as_json, as_text
from mining.analyses.kinds import KINDS
from mining.analyses.series import search
from mining.models import Analysis
from patients.catalogue.current import current_catalogue
from tests.analyses.results import analyse
from tests.fixtures.records import add_patients, entries
from tests.warehouse.stays import stay

LOW_RISK = {"killip_class": "1", "sbp": "140 mmHg", "heart_rate": 70, "creatinine": "1 mg/dL"}
LOW_RISK |= dict.fromkeys(["cardiac_arrest", "st_deviation", "marker_raised"], "no")


def admit_for_three_years(hospital):
    """Twelve STEMIs a month, but three in one month. The last year is faster, and its last eight died."""
    months = pd.period_range(end=timezone.localdate(), periods=37, freq="M").to_timestamp().date
    days = [
        month + timedelta(day)
        for number, month in enumerate(months[:-1])
        for day in ((0, 13, 27) if number == 7 else (*range(0, 27, 3), 1, 26, 27))
    ]
    made, random = pd.DataFrame({"day": sorted([*days, months[-1]])}), np.random.default_rng(0)
    made["minutes"] = (np.where(made.day >= months[24], 42, 68) * random.lognormal(0, 0.3, len(made))).round()
    made["died"] = made.index >= len(made) - 8
    catalogue, records = current_catalogue(), {}
    for row in made.itertuples():
        arrived = datetime.combine(row.day, time(10))
        values = {"heart_attack": "stemi", "arrival_route": "self", "reperfusion": "primary_pci"}
        values |= {
            "arrived_at": f"{arrived:%F %R}",
            "wire_at": f"{arrived + timedelta(minutes=row.minutes):%F %R}",
        }
        values |= LOW_RISK | {"discharge_status": "died" if row.died else "home"}
        who = entries(catalogue=catalogue, sex=("male", "female")[row.Index % 2], birth_date="1960-01-01")
        records[str(row.Index)] = [*who, *stay(row.day.isoformat(), catalogue=catalogue, **values)]
    add_patients(hospital, records)
    return made, months


def observed(analysis):
    chart = next(block for block in analysis.blocks if block["type"] == "chart")
    return {date.fromisoformat(day): value for name, day, value in chart["rows"] if name == "Observed"}


def test_a_study_of_change_by_page_api_and_command(cast, client_of, run_jobs, monkeypatch):
    made, months = admit_for_three_years(cast.hospital)
    by_month = made[:-1].groupby([day.replace(day=1) for day in made.day[:-1]])
    client = client_of(cast.doctor)

    def run(**settings):
        return analyse(cast.doctor, cast.hospital, "series", **settings)

    # A count: the month that is not over is left out, and said to be.
    counts = run(measure="admissions")
    assert observed(counts) == by_month.size().to_dict()
    assert f"stops before {months[-1]:%B %Y}" in counts.summary["notes"][0]
    assert (counts.summary["patients"], list(counts.summary["left_out"].values())) == (len(made) - 1, [1])
    assert as_json(counts)["forecast"][0]["month"] == f"{months[-1]:%Y-%m}"
    assert "no clear trend" in as_text(counts)
    assert sum(observed(run(sex="female", forecast=0)).values()) == len(made[1:-1:2])
    weeks = observed(run(step="week", forecast=0, date_from=months[6]))
    assert {day.weekday() for day in weeks} == {0} and min(weeks) >= months[6]
    assert sum(weeks.values()) == made.day.between(min(weeks), max(weeks) + timedelta(6)).sum()

    # A delay and an indicator of the audit, around a change.
    assert "Did our new pathway help?" in client.get("/analyses/").text
    client.post(
        "/analyses/new/series/", {"is_form": 1, "measure": "door_to_wire", "change": f"{months[24]:%b %Y}"}
    )
    run_jobs()
    delay = Analysis.objects.latest("pk")
    assert observed(delay) == by_month.minutes.median().to_dict()
    page = client.get(delay.get_absolute_url()).text
    assert "There was a fall after the change" in page and "an interrupted time series" in page
    answer = client.get(f"/api/v1/analyses/{delay.pk}/").json()
    assert 0.6 < answer["change"]["ratio"] < answer["change"]["high"] < 1
    assert "95% interval {low:.2f} to {high:.2f})".format(**answer["change"]["cautious"]) in page
    assert "cut in two" not in page
    options = [
        "--hospital",
        cast.hospital.name,
        "--measure",
        "door_to_wire",
        "--change",
        str(months[24]),
        "--json",
    ]
    printed = json.loads(CliRunner().invoke(command_for(KINDS["series"]), options).stdout)
    assert (printed["blocks"], printed["forecast"]) == (answer["blocks"], answer["forecast"])
    met = run(measure="door_to_wire_60", change=months[24], forecast=0)
    assert observed(met) == by_month.minutes.agg(lambda each: round(100 * (each <= 60).mean(), 1)).to_dict()
    assert "There was a rise after the change" in as_text(met)

    for settings, reason in [
        ({"measure": "died_in_hospital"}, "fewer than 20 cases"),
        ({"measure": "door_to_needle"}, "too short: it has 0"),
        ({"measure": "composite_opportunity"}, "in every month"),
        ({"measure": "cusum", "change": "2001-01"}, "takes no date"),
        ({"measure": "cusum_30_days"}, "no active model"),
    ]:
        with pytest.raises(UserError, match=reason):
            run(**settings)

    # From outside, the month of three is hidden, with one more, and so is all that it could be solved from.
    monkeypatch.setattr(search, "fit_series", fitting := Mock(wraps=search.fit_series))
    pooled = analyse(cast.site_admin, None, "series", measure="admissions")
    assert [count % 5 for count in fitting.call_args.args[0].values if count != 12] == [0, 0]
    assert len(observed(pooled)) == 34 and months[7] not in observed(pooled)
    assert "Trend and season" not in str(pooled.blocks) and pooled.summary["back_test"] is None
    assert pooled.blocks[-1]["rows"][0][1] == "hidden"

    # The eight deaths of patients at low risk give a signal.
    drift, signal_day = run(measure="cusum"), made.day.iloc[-2]
    (signal,) = as_json(drift)["signals"]
    assert (signal["deaths"], signal["admissions"], signal["last"]) == (7, 7, str(signal_day))
    assert "one false alarm in about" in as_text(drift)
    outside = analyse(cast.site_admin, None, "series", measure="cusum")
    assert outside.summary["signals"] is None and f"{signal_day:%Y}" not in str(outside.blocks)
    assert outside.blocks[-1]["rows"] == [[cast.hospital.name, "hidden", "hidden", "hidden"]]

    assert "/care/signals/" in client.get("/today/").text
    for address in ("/care/signals/", "/care/", "/care/deaths/"):
        assert "7 deaths where" in client.get(address).text
    assert "Deaths in hospital: CUSUM" in client.get("/care/deaths/").text
    assert "deaths where" not in client.get("/care/", {"until": months[30]}).text
    assert not client_of(cast.outsider).get("/care/signals/").text.strip()
    assert "/care/cases/" not in client_of(cast.hospital_admin).get("/care/signals/").text
    (listed,) = client.get("/api/v1/care-audit/deaths/").json()["signals"]
    expected = pytest.approx(signal["expected"], abs=1e-8)  # Running totals keep 32 binary places.
    assert listed == signal | {"deaths_of": "in_hospital", "hospital": cast.hospital.pk, "expected": expected}


def test_records_without_dates_get_a_reason(cast):
    with pytest.raises(UserError, match="no such case with a calendar date"):
        analyse(cast.doctor, cast.hospital, "series")
    with pytest.raises(UserError, match="too few for a CUSUM"):
        analyse(cast.doctor, cast.hospital, "series", measure="cusum")
