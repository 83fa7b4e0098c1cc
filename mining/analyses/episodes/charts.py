"""What the page shows of episodes: who was followed, each one's sentence, and its curve."""

from collections.abc import Mapping
from typing import Any

from core.charts import Axis, Chart, Plot, Series
from core.charts.colours import BLUE, GREY, VERMILION
from core.words import mid_sentence
from mining.analyses.blocks import Pattern, Table
from mining.analyses.episodes.vocabulary import event_names, in_turn, word_episode
from mining.analyses.kind import Headline, ResultPage
from mining.analyses.wording import UNITS, percent, unit_for
from mining.models import Analysis
from patients.catalogue.current import current_catalogue


def _sections(analysis: Analysis) -> list[dict[str, Any]]:
    return [section for section in analysis.summary["sections"] if "events" in section]


def named_episodes(analysis: Analysis) -> list[Pattern]:
    named = analysis.pattern_rows.filter(figures__sort="named").as_dicts()
    return [pattern | word_episode(analysis.summary, pattern) for pattern in named]


def present(page: ResultPage) -> dict[str, Any]:
    analysis = page.analysis
    units = analysis.hospital.usual_units if analysis.hospital else {}
    return {
        "named": [pattern | {"chart": curve_chart(pattern)} for pattern in named_episodes(analysis)],
        "sections": _sections(analysis),
        "events": event_names(current_catalogue(analysis.hospital_id), units),
    }


def overview(analysis: Analysis) -> list[Table]:
    rows = [
        [f"{each['label']}, in patients {each['who']}", each["patients"], each["events"], each["median"]]
        for each in _sections(analysis)
    ]
    columns = ["Event", "Patients", "Had it", "Half of them within"]
    return [Table("Who was followed", columns, rows)] if rows else []


def headline(summary: Mapping[str, Any], pattern: Pattern) -> Headline:
    consequent, window = mid_sentence(pattern["consequent"]), pattern["window"]
    steps = in_turn(pattern["labels"])
    return Headline(
        f"{steps} → {consequent} within {window}",
        pattern["cases"],
        pattern["confidence"],
        pattern["base_rate"],
        f"After “{mid_sentence(steps)}”, {consequent} came within {window} in "
        f"{percent(pattern['confidence'])} of cases, against the usual {percent(pattern['base_rate'])}.",
        ("How often the event followed", "After this", "Base rate"),
    )


def curve_chart(pattern: Pattern) -> Chart:
    unit = unit_for(pattern["curve"][-1][0])
    rows = [
        [round(days / UNITS[unit], 2), cases, seen, round(100 * cases / seen, 1), round(100 * base_rate, 1)]
        for days, cases, seen, base_rate in pattern["curve"]
    ]
    windows, _, _, shares, base_rates = (list(column) for column in zip(*rows, strict=True))
    within = [f"Within {window:g} {unit}s" for window in windows]
    series = [
        Series("After this", shares, BLUE, "curve", windows, captions=within),
        Series("Base rate", base_rates, GREY, "curve", windows, captions=within, is_dashed=True),
    ]
    if pattern["sort"] == "sequence":
        window, share = round(pattern["window_days"] / UNITS[unit], 2), round(100 * pattern["confidence"], 1)
        series.append(Series("Best window", [share], VERMILION, "points", [window], is_dashed=True))
    x = Axis(f"Window ({unit}s)", limits=[0, 1.03 * windows[-1]])
    return Chart(
        f"{pattern['consequent']} after: {mid_sentence(in_turn(pattern['labels']))}",
        "",
        [x.title, "Cases", "Out of", "Share (%)", "Base rate (%)"],
        rows,
        Plot(series, x=x, y=Axis(suffix="%"), fixed_height=210),
    )
