"""The baseline table, and the way in which studies choose and read their patients' characteristics."""
