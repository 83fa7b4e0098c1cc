"""Live feeds: messages that a hospital's systems send over MLLP, to /fhir/, or through a folder."""
