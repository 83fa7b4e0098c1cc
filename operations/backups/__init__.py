"""Creating and restoring backups."""
