"""Counts a tally exactly, from running totals."""

from patients.warehouse.running_totals import Distribution, RunningTotals, due_by, split_by, summed
from reports.tallies.tally import Cells, Kind, Tally, today


def count(totals: RunningTotals, tally: Tally) -> Cells:
    if tally.count_live:
        return tally.count_live(totals)
    counted, sources = tally.finer or (tally, {measure.name: measure.name for measure in tally.measures})
    counts = {m.name: f"count_if({m.name})" for m in counted.measures if m.kind is not Kind.AMOUNT}
    amounts = {m.name: m.name for m in counted.measures if m.kind is Kind.AMOUNT}
    keys = {key: key for key in counted.keys}
    keys |= {name: sql for name, sql in (("due", counted.due), ("value", counted.quartiles_of)) if sql}
    table = totals.table(
        f"({counted.members})", keys, counts | counted.live_only, amounts, counted.parameters
    )
    if counted.due:
        table = due_by(today(), table)
    if tally.finer:
        table = table.filter(table[sources["patients"]].to_numpy() > 0)
    if not len(table):
        return Cells()
    sources = sources | {name: name for name in counted.live_only}
    grouped = table.select([*tally.keys, *sources.values()])
    cells = Cells.of(
        grouped if len(keys) == len(tally.keys) else summed(grouped, tally.keys), tally.keys, sources
    )
    if tally.quartiles_of:
        for key, rows in split_by(tally.keys[0], table).items():
            cells[key,]["quartiles"] = Distribution.of(rows).quantiles([0.25, 0.5, 0.75])
    return cells
