"""Finding patients by name, number or birth date, and finding duplicates."""
