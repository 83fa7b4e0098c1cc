"""Writes a work list as CSV, for the page and the API."""

from core.csv_files import csv_text
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from mining.models import WorkList
from mining.prediction.services import read_work_list
from patients.records.dates import date_of, today_in

COLUMNS = [
    *("rank", "record_number", "family_name", "given_name", "sex", "age", "risk", "low", "high"),
    *("data_from", "data_age_days", "is_stale", "reasons", "outcome", "model"),
]
_READ = [
    *("rank", "patient__record_number", "patient__family_name", "patient__given_name", "patient__sex", "age"),
    *("risk", "low", "high", "data_day", "patient__is_calendar", "is_stale", "reasons"),
]


def work_list_file(gate: Gate, work_list: WorkList) -> tuple[str, str]:
    """The file's text and name. It names patients, so it is an export."""
    today = today_in(gate.hospital(work_list.hospital_id, Use.EXPORTS).time_zone)
    model, rows = work_list.model, []
    entries = read_work_list(gate, work_list).values_list(*_READ)
    for *who, risk, low, high, day, is_calendar, is_stale, reasons in entries:
        age = [date_of(day).isoformat(), today - day] if is_calendar and day is not None else ["", ""]
        figures = [round(figure, 4) for figure in (risk, low, high)]
        rows.append(
            [*who, *figures, *age, "yes" if is_stale else "no", "; ".join(reasons), model.title, model.pk]
        )
    audit(gate, "work_list.downloaded", work_list.hospital_id, model=model.pk, patients=len(rows))
    # The mark tells Excel that names are in UTF-8.
    return "\ufeff" + csv_text([COLUMNS, *rows]), f"highest-risks-model-{model.pk}.csv"
