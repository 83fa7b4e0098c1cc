"""Reading, validating and changing a patient's record, which is stored as revisions."""
