"""Findings out of free text: the reader, which needs no Django, and the notes in patients' records."""
