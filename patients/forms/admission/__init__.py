"""An admission as it is typed: its stages, its times, and its follow-up contacts."""
