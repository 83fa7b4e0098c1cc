"""The FHIR addresses that import and export share."""

from patients.exchange import codes

VARIABLES = "urn:cardiomine:variable"
ANSWERS = "urn:cardiomine:answer"
# Followed by a column of the CSV export. It carries what FHIR has no element for, such as "day 412".
EXTENSION = "urn:cardiomine:column:"
UCUM = "http://unitsofmeasure.org"
IDENTIFIER_TYPES = "http://terminology.hl7.org/CodeSystem/v2-0203"
SYSTEMS = {
    codes.LOINC: "http://loinc.org",
    codes.SNOMED: "http://snomed.info/sct",
    codes.ICD10: "http://hl7.org/fhir/sid/icd-10",
    codes.ICD9: "http://hl7.org/fhir/sid/icd-9",
    codes.RXNORM: "http://www.nlm.nih.gov/research/umls/rxnorm",
}
