"""Snapshots of the records, without names, for analyses and charts. Start at `snapshot`."""
