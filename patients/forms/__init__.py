"""Forms for records, the catalogue, cohorts and files. Pages and the API both bind them."""
