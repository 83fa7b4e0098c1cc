"""Running an installation: its processes, database, backups and health."""
