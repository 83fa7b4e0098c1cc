"""The audit's indicators, delays and expected deaths, as figures that the analysis of a series can follow.

They are registered when Django starts. The engine loads DuckDB and SciPy, so only a running job imports it.
"""

from functools import partial
from typing import TYPE_CHECKING

from core.errors import UserError
from mining.analyses.series.subjects import Subject
from patients.records.dates import day_of
from reports.audit.delays import DELAYS, Delay
from reports.audit.indicators import EXCLUDED, INDICATORS, MET, MISSED, WENT_HOME, Indicator

if TYPE_CHECKING:
    from mining.analyses.study import Study


def _judged(indicator: Indicator, study: "Study") -> str:
    from reports.audit.engine import judged_sql

    items = indicator.parts if indicator.counts_items else [indicator]
    met, missed = (" + ".join(f"({item.is_sql(state)})::INT" for item in items) for state in (MET, MISSED))
    is_eligible = f"NOT {indicator.is_sql(EXCLUDED)}"
    is_counted = f"{WENT_HOME.sql} AND size > 0" if indicator.counts_items else "size > 0"
    return f"""SELECT patient, hospital, date, {met} + {missed} AS size,
            if({is_counted}, {met}, NULL) AS amount
        FROM {judged_sql([indicator])} WHERE {is_eligible}"""


def _timed(delay: Delay, study: "Study") -> str:
    return f"SELECT patient, hospital, date, {delay.sql} AS amount FROM admissions WHERE {delay.eligible.sql}"


def _in_hospital(study: "Study") -> str:
    from reports.audit.deaths import IN_HOSPITAL

    return IN_HOSPITAL


def _at_30_days(study: "Study") -> str:
    from mining.analyses.series.counting import last_saved_on
    from reports.audit.deaths import at_30_days, model_for_30_days

    if not (model := model_for_30_days(study.scope.hospital)):
        raise UserError(
            "The registry has no active model of death within 30 days. Ask a site admin to activate one, "
            "or follow deaths in hospital against GRACE."
        )
    study.data_version += f"-{model.pk}"
    return at_30_days(study.snapshot, model, day_of(last_saved_on(study)))


_DRIFT = "Deaths against those expected"
# fmt: off
AUDIT_SUBJECTS = [
    Subject(
        "cusum", "Deaths in hospital against GRACE (CUSUM)", _DRIFT, "cusum",
        "deaths in hospital against the GRACE risk on arrival", _in_hospital, is_outcome=True,
    ),
    Subject(
        "cusum_30_days", "Deaths within 30 days against the registry's model (CUSUM)", _DRIFT, "cusum",
        "deaths within 30 days of a first heart attack against the risk by the registry's active model",
        _at_30_days, is_outcome=True,
    ),
    *(
        Subject(
            each.key, each.name, "Median delays", "median",
            f'the median of "{each.name}" in {each.unit} ({each.eligible_text}), by day of arrival',
            partial(_timed, each), f" {each.unit}",
        )
        for each in DELAYS.values()
    ),
    *(
        Subject(
            each.key, each.name, f"Indicators: {each.group}", "share",
            f'the share that met "{each.name}" of those that met or missed it ({each.eligible_text}), '
            "by day of arrival",
            partial(_judged, each), "%",
        )
        for each in INDICATORS.values()
    ),
]
# fmt: on
