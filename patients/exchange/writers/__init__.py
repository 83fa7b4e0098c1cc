"""A writer per format. Each takes records one at a time, so that memory stays flat."""
