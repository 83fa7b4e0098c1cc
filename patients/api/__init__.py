"""The REST API for patients, visits, the catalogue, cohorts, imports, exports and verification."""
