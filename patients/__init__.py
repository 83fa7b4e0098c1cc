"""Patients' records: the catalogue, storage, search, the warehouse, import and export, and their pages."""
