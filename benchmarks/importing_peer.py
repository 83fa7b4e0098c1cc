"""The same import written for django-import-export. Needs Django loaded."""

from pathlib import Path
from typing import Any

import tablib
from import_export import resources

from hospitals.gate import Gate
from hospitals.models import Hospital
from patients.catalogue.current import current_catalogue
from patients.exchange.dates import read_moment
from patients.models import Batch, Revision
from patients.records.batches import open_batch
from patients.records.dates import today_in
from patients.records.entries import Entry
from patients.records.list_index import list_new
from patients.records.record import Record
from patients.records.values import read_entry


class Results(resources.ModelResource):
    class Meta:
        model = Revision
        fields = Entry._fields
        import_id_fields = ()
        use_bulk = True
        batch_size = 1_000
        skip_diff = True
        force_init_instance = True

    def __init__(self, hospital: Hospital) -> None:
        super().__init__()
        self._catalogue, self._today = current_catalogue(), today_in(hospital.time_zone)
        self._batch = open_batch(Gate.operator(), hospital.pk, Batch.Kind.IMPORT)
        self._seen: dict[object, Entry] = {}

    def before_import(self, dataset: tablib.Dataset, **options: Any) -> None:
        self._patients = {
            number: Record().after(
                [
                    read_entry(self._catalogue, "record_number", number),
                    read_entry(self._catalogue, "sex", sex),
                    Entry("birth_date", *read_moment(born, "", "UTC")[0]),
                ]
            )
            for number, sex, born in dict.fromkeys(row[:3] for row in dataset)
        }
        list_new(self._batch, list(self._patients.values()))

    def before_import_row(self, row: dict[str, Any], **options: Any) -> None:
        when = read_moment(row["date"], "", "UTC")[0]
        entry = read_entry(self._catalogue, row["variable"], row["value"], when, row["unit"])
        if not self._patients[row["record_number"]].birth.day <= when.day <= self._today:
            raise ValueError("The date is before the birth or in the future.")
        if self._seen.setdefault((row["record_number"], entry.reference), entry) != entry:
            raise ValueError("Two rows clash.")
        row.update(entry._replace(encounter=str(when.day), item="")._asdict())

    def before_save_instance(self, instance: Revision, row: dict[str, Any], **options: Any) -> None:
        instance.patient_id, instance.batch_id = (
            self._patients[row["record_number"]].patient_id,
            self._batch.pk,
        )


def import_with_peer(hospital: Hospital, path: Path) -> None:
    dataset = tablib.Dataset().load(path.read_text(), format="csv")
    Results(hospital).import_data(dataset, raise_errors=True, use_transactions=True)
