"""The FHIR addresses that import and export share."""

from patients.exchange import codes

VARIABLES = "urn:cardiomine:variable"
ANSWERS = "urn:cardiomine:answer"
# Followed by a column of the CSV export. It carries what FHIR has no element for, such as "day 412".
EXTENSION = "urn:cardiomine:column:"
UCUM = "http://unitsofmeasure.org"
SYSTEMS = {
    codes.LOINC: "http://loinc.org",
    codes.SNOMED: "http://snomed.info/sct",
    codes.ICD10: "http://hl7.org/fhir/sid/icd-10",
    codes.ICD9: "http://hl7.org/fhir/sid/icd-9",
    codes.RXNORM: "http://www.nlm.nih.gov/research/umls/rxnorm",
}
ATC = "http://www.whocc.no/atc"
# Other addresses under which the same codes are sent.
OTHER_SYSTEMS = {
    "urn:oid:2.16.840.1.113883.6.1": codes.LOINC,
    "urn:oid:2.16.840.1.113883.6.96": codes.SNOMED,
    "urn:oid:2.16.840.1.113883.6.3": codes.ICD10,
    "urn:oid:2.16.840.1.113883.6.90": codes.ICD10,
    "http://fhir.de/CodeSystem/bfarm/icd-10-gm": codes.ICD10,
    "http://fhir.de/CodeSystem/dimdi/icd-10-gm": codes.ICD10,
    "http://hl7.org/fhir/sid/icd-9-cm": codes.ICD9,
    "http://hl7.org/fhir/sid/icd-9-cm/diagnosis": codes.ICD9,
    "urn:oid:2.16.840.1.113883.6.103": codes.ICD9,
    "urn:oid:2.16.840.1.113883.6.88": codes.RXNORM,
    ATC: codes.ATC,
    "http://fhir.de/CodeSystem/bfarm/atc": codes.ATC,
    "http://terminology.hl7.org/CodeSystem/v2-0136": "",  # Yes and no.
    "http://terminology.hl7.org/CodeSystem/v3-NullFlavor": "",
    "http://terminology.hl7.org/CodeSystem/data-absent-reason": "",
}

HOSPITAL = "urn:cardiomine:hospital:"  # Followed by its registration id, as the issuer of record numbers.
ENCOUNTER_KIND, OWN_DATE = "encounter_kind", "own_date"  # Extensions that are no column.
DIED_IN_STAY = "died_in_stay"  # The Patient's death only repeats what a discharge says.
MODE_OF_ARRIVAL = "http://hl7.org/fhir/StructureDefinition/encounter-modeOfArrival"
TRANSFERRED_IN = "hosp-trans"
# HL7's table 0430, which FHIR uses too: ambulance, helicopter, car, on foot, public transport.
ARRIVAL_MODES = {"A": "ambulance", "H": "ambulance", "C": "self", "F": "self", "P": "self"}
# FHIR's codes, of which an export uses each answer's first. Then the billing codes of PV1-36, and SNOMED CT.
DISPOSITIONS = {
    code: answer
    for answer, spellings in {
        "home": "home alt-home aadvice 01 06 07 08 50 306689006",
        "transferred": "other-hcf psy 02 05 43 65 66",
        "care": "snf long rehab hosp 03 04 51 61 62 63 64",
        "died": "exp 20 40 41 42 371828006",
    }.items()
    for code in spellings.split()
}
