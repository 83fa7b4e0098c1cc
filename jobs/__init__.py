"""Background work: the Job row, its runner, progress and cancelling."""
