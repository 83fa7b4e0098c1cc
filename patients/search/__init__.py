"""Finding patients: by name, number or birth date, as duplicates, and by what is due today."""
