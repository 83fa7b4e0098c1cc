"""The columns that an import knows beside the catalogue's variables, and the headings that name them."""

import re

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_name
from patients.records import entries as fields

IGNORE = "ignore"
VISIT_DATE, DATE, TIME, END_DATE, RESULT_ID = "visit_date", "date", "time", "end_date", "result_id"
VARIABLE, CODE_SYSTEM, DESCRIPTION, STATUS = "variable", "code_system", "description", "status"
VALUE, COMPARATOR, UNIT = "value", "comparator", "unit"
ENTERED_VALUE, ENTERED_UNIT = "entered_value", "entered_unit"
ADMISSION_NUMBER, ENCOUNTER = "admission_number", "encounter_number"
ENCOUNTER_KIND, ENCOUNTER_START = "encounter_kind", "encounter_start"
BOTH_PRESSURES, DIED = "blood_pressure", "died"
# Why a row was refused. The file of refused rows has this column, and may be sent again with it.
PROBLEM = "import_problem"

# Each has a label, and other headings that mean it.
PATIENT_TARGETS = {
    fields.RECORD_NUMBER: (
        "Record number",
        "MRN, medical record number, patient id, patient number, patient no, record no, hospital number, "
        "hospital no, record id, study id, subject id, participant id",
    ),
    fields.FAMILY_NAME: ("Family name", "surname, last name, name last"),
    fields.GIVEN_NAME: ("Given name", "first name, forename, name first"),
    fields.SEX: ("Sex", "gender"),
    fields.BIRTH: ("Birth date", "DOB, date of birth, born, birthday"),
    fields.DEATH: ("Date of death", "DOD"),
    fields.DEATH_CAUSE: ("Cause of death", ""),
    fields.DEATH_CODE: ("Cause of death, ICD-10", ""),
    fields.LAST_ALIVE: ("Last known alive", ""),
    fields.ATTACK_FOLLOW_UP: ("Followed for heart attacks to", ""),
}
VISIT_TARGETS = {
    VISIT_DATE: (
        "Visit date",
        "date of visit, admission date, date of admission, admitted, encounter date, admit date, "
        "date seen, seen on",
    ),
    TIME: ("Time of day", "visit time, admission time"),
    DIED: ("Died, yes or no", "dead, death, deceased, vital status"),
    fields.AGE: ("Age", "age years, age at visit"),
    fields.HEART_ATTACK: ("Heart attack", "myocardial infarction, MI, AMI"),
    BOTH_PRESSURES: ("Blood pressure, as 120/80", "BP"),
}
ENCOUNTER_TARGETS = {
    ENCOUNTER: ("Number that tells a patient's encounters apart", ""),
    ENCOUNTER_KIND: ("Kind of encounter", "visit type, encounter type"),
    ENCOUNTER_START: ("First day of the encounter", ""),
    ADMISSION_NUMBER: ("Admission number", "admission id, admission no, episode number, stay id"),
}
RESULT_TARGETS = {
    DATE: ("Date of the result", "result date, sample date, test date, collection date, collected"),
    VARIABLE: ("Test or code", "test, test name, test code, analyte, code, LOINC, LOINC code"),
    VALUE: ("Value", "result, result value"),
    UNIT: ("Unit", "units"),
    COMPARATOR: ("Comparator", ""),
    STATUS: ("Result status", ""),
    RESULT_ID: ("Sender's id of the result", "sample id, accession number"),
    END_DATE: ("End date", ""),
    CODE_SYSTEM: ("Code system", ""),
    DESCRIPTION: ("Description of the code", ""),
    ENTERED_VALUE: ("Value as first entered", ""),
    ENTERED_UNIT: ("Unit as first entered", ""),
    fields.VISIT: ("There was a visit that day", ""),
}
TARGETS = PATIENT_TARGETS | VISIT_TARGETS | ENCOUNTER_TARGETS | RESULT_TARGETS
DAY_FIELDS = (fields.VISIT, fields.AGE, fields.HEART_ATTACK)
# These say whose a row is, or when, or make up its one result. Any other target is a value in itself.
OCCASION_PARTS = (VISIT_DATE, DATE, TIME, *ENCOUNTER_TARGETS)
ROW_PARTS = frozenset({fields.RECORD_NUMBER, *OCCASION_PARTS, *RESULT_TARGETS} - {fields.VISIT})
RESULT_PARTS = ROW_PARTS - {fields.RECORD_NUMBER, *OCCASION_PARTS, RESULT_ID}

_BY_HEADING = {
    fold_name(heading): key
    for key, (label, others) in TARGETS.items()
    for heading in [key, label, *others.split(",")]
    if heading
} | {fold_name(PROBLEM): IGNORE}
_UNIT_IN_BRACKETS = re.compile(r"(.+?)\s*(?:\(([^()]*)\)|\[(.*)\])", re.DOTALL)


def split_unit(heading: str) -> tuple[str, str]:
    match = _UNIT_IN_BRACKETS.fullmatch(heading) if len(heading) < 200 else None
    return (match[1], (match[2] or match[3] or "").strip()) if match else (heading, "")


def is_record_number(name: str) -> bool:
    return _BY_HEADING.get(fold_name(name)) == fields.RECORD_NUMBER


def target_named(name: str, catalogue: Catalogue) -> str:
    variable = catalogue.named(name)
    target = _BY_HEADING.get(fold_name(name), "")
    return variable.key if variable and target in ("", DIED) else target


def match_heading(heading: str, catalogue: Catalogue) -> tuple[str, str]:
    """Target and unit of "Cholesterol (mmol/L)" or "glucose_mg_dl". Both are blank if nothing fits."""
    name, unit = split_unit(heading)
    if target := target_named(heading, catalogue):
        return target, unit if unit == "%" else ""  # Names are matched by their letters and digits alone.
    if target := target_named(name, catalogue):
        return target, unit
    for gap in re.finditer(r"[\s_,]+", heading[:200]):
        if variable := catalogue.named(heading[: gap.start()]):
            ending = fold_name(heading[gap.end() :].replace("µ", "u"))
            for unit in [variable.unit, *variable.units]:
                if ending and ending == fold_name(unit):
                    return variable.key, unit
    return "", ""


def label_of(target: str, catalogue: Catalogue) -> str:
    return catalogue[target].name if target in catalogue and target not in TARGETS else TARGETS[target][0]
