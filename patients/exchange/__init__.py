"""Import and export of records as files. Start at `importing` and `exporting`."""
