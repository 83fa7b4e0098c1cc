"""What FHIR resources and HL7 v2 messages say, and how it reaches the records, from files and from feeds."""
