"""Counts a tally exactly, from running totals."""

from patients.warehouse.running_totals import Distribution, RunningTotals, due_by, split_by, summed
from reports.tallies.tally import Cell, Cells, Kind, Tally, today


def count(totals: RunningTotals, tally: Tally) -> Cells:
    if tally.count_live:
        return tally.count_live(totals)
    counts = {m.name: f"count_if({m.name})" for m in tally.measures if m.kind is not Kind.AMOUNT}
    amounts = {m.name: m.name for m in tally.measures if m.kind is Kind.AMOUNT}
    finer = {name: sql for name, sql in (("due", tally.due), ("value", tally.quartiles_of)) if sql}
    keys = {key: key for key in tally.keys} | finer
    table = totals.table(f"({tally.members})", keys, counts | tally.live_only, amounts, tally.parameters)
    if tally.due:
        table = due_by(today(), table)
    if not len(table):
        return Cells()
    grouped = summed(table, tally.keys) if finer else table
    names = [*counts, *amounts, *tally.live_only]
    cells = Cells(
        (tuple(row[key] for key in tally.keys), Cell({name: row[name] for name in names}))
        for row in grouped.to_pylist()
    )
    if tally.quartiles_of:
        for key, rows in split_by(tally.keys[0], table).items():
            cells[key,]["quartiles"] = Distribution.of(rows).quantiles([0.25, 0.5, 0.75])
    return cells
