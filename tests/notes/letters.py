# ruff: noqa: E501 - a letter's paragraph is one line.
"""Made-up letters in several styles, each with the values that a careful clerk would record from it."""

from patients.catalogue.spelling import unit_label
from patients.records.times import is_time

WHO = {"family_name": "Varnek", "given_name": "Odile", "sex": "female", "birth_date": "1951-03-14"}

HEADED = """LARKFEN HOSPITAL, CARDIOLOGY: DISCHARGE SUMMARY
Re: Mrs Odile Varnek    DOB: 14/03/1951    Hospital number: 00417
Admitted: 20/11/2025    Discharged: 24/11/2025 14:00

Diagnosis: Anterior STEMI

Past medical history
- Hypertension
- Type 2 diabetes
- No previous MI or heart failure
Family history: father had an MI at 50.
Social history: ex-smoker, lives with her husband.

Chest pain began at about 21:30 and she called 999 at 22:31. The paramedics arrived at 22:42, and an ECG at 22:48 showed ST elevation in V1-V4. She came by ambulance and arrived at 23:10. There was no cardiac arrest.

On arrival she was in Killip class II, with pulse 108, BP 150/95 and creatinine 132 µmol/L (normal 45-90). Troponin T was 52 ng/L on admission, rising to 4810 ng/L at 05:35 on 21 Nov. She was loaded with aspirin 300 mg and given heparin.

Angiography at 23:52 via the right radial artery showed an occluded LAD. The wire crossed at 00:05, and primary PCI restored TIMI 3 flow. Echocardiography showed an LVEF of 32%. LDL 3.9 mmol/L (target <1.4), HbA1c 58 mmol/mol. She had no cardiogenic shock, reinfarction or major bleeding.

Medicines at discharge
Aspirin 75 mg once daily
Ticagrelor 90 mg twice daily for 12 months
Atorvastatin 80 mg at night
Ramipril 2.5 mg once daily
Eplerenone 25 mg once daily
Bisoprolol is contraindicated (wheeze)

She was discharged home and referred for cardiac rehabilitation. She should call 999 if chest pain returns.
"""
FROM_HEADED = {
    "heart_attack": "stemi",
    "mi_site": "anterior",
    "arrival_route": "ambulance",
    "onset_at": "~2025-11-20 21:30",
    "call_at": "2025-11-20 22:31",
    "first_contact_at": "2025-11-20 22:42",
    "ecg_at": "2025-11-20 22:48",
    "arrived_at": "2025-11-20 23:10",
    "angiography_at": "2025-11-20 23:52",
    "wire_at": "2025-11-21 00:05",
    "discharged_at": "2025-11-24 14:00",
    "killip_class": "2",
    "heart_rate": "108 /min",
    "sbp": "150 mmHg",
    "dbp": "95 mmHg",
    "creatinine": "132 µmol/L",
    "hs_troponin_t": "52 ng/L; 4810 ng/L 2025-11-21 05:35",
    "lvef": "32 %",
    "ldl": "3.9 mmol/L",
    "hba1c": "58 mmol/mol",
    "smoking": "former",
    "reperfusion": "primary_pci",
    "access_artery": "radial",
    "culprit_vessel": "lad",
    "final_flow": "3",
    "discharge_status": "home",
    "p2y12_agent": "ticagrelor",
    "statin_intensity": "high",
    "beta_blocker_at_discharge": "contraindicated",
    **dict.fromkeys(("hypertension", "diabetes", "family_history", "chest_pain", "st_deviation"), "yes"),
    **dict.fromkeys(("angiography", "pci", "aspirin_on_arrival", "anticoagulant_in_stay"), "yes"),
    **dict.fromkeys(("aspirin_at_discharge", "p2y12_at_discharge", "statin_at_discharge"), "yes"),
    **dict.fromkeys(("ace_inhibitor_arb_at_discharge", "aldosterone_antagonist_at_discharge"), "yes"),
    "rehabilitation_referral": "yes",
    **dict.fromkeys(("previous_mi", "heart_failure", "cardiac_arrest"), "no"),
    **dict.fromkeys(("cardiogenic_shock", "reinfarction", "major_bleeding"), "no"),
}

# Prose, wrapped as a PDF gives it, with American dates and units.
PROSE = """Dear colleague,

Ms. Varnek is a 74-year-old woman with a history of hyperlipidemia, CKD and a
stroke in 2017, who self-presented on November 18, 2025 at 9:15 AM with dyspnea
and diaphoresis. She denies chest pain or syncope, and has never smoked. Her
initial blood pressure was 168/88 mm Hg, and the heart rate and creatinine were
92 bpm and 1.4 mg/dL, respectively. We diagnosed an NSTEMI. Coronary angiography
on 11/19/2025 at 10:40 by the femoral approach led to a drug-eluting stent to the
mid RCA. She later developed atrial fibrillation. Ejection fraction was 50%.

She went home on 11/21/2025 at 3 pm. She was discharged on clopidogrel 75 mg,
apixaban 5 mg, rosuvastatin 10 mg and metoprolol 25 mg. Aspirin was stopped
because of the risk of major bleeding. She declined cardiac rehab. Please
consider lisinopril if her potassium stays below 5.0.
"""
FROM_PROSE = {
    "heart_attack": "nstemi",
    "arrival_route": "self",
    "arrived_at": "2025-11-18 09:15",
    "angiography_at": "2025-11-19 10:40",
    "discharged_at": "2025-11-21 15:00",
    "sbp": "168 mmHg",
    "dbp": "88 mmHg",
    "heart_rate": "92 bpm",
    "creatinine": "1.4 mg/dL",
    "lvef": "50 %",
    "smoking": "never",
    "access_artery": "femoral",
    "culprit_vessel": "rca",
    "discharge_status": "home",
    "p2y12_agent": "clopidogrel",
    "statin_intensity": "moderate",
    "rehabilitation_referral": "declined",
    **dict.fromkeys(("high_cholesterol", "kidney_disease", "stroke", "breathlessness", "sweating"), "yes"),
    **dict.fromkeys(("angiography", "pci", "p2y12_at_discharge", "anticoagulant_at_discharge"), "yes"),
    **dict.fromkeys(("statin_at_discharge", "beta_blocker_at_discharge"), "yes"),
    **dict.fromkeys(("chest_pain", "fainting", "aspirin_at_discharge"), "no"),
}

# A clerking in shorthand.
SHORTHAND = """74F BIBA, arrived 2025-11-20 0412. CP onset 0230, SOB+, no N&V
PMH: HTN, MI 2015, PCI 2015. No DM
DH: aspirin 75 od, simvastatin 40 on
Current smoker 20/day
O/E: HR 52, BP 96/60, sats 94%. Killip 1
ECG 0418: inferior STEMI. ?AF
Thrombolysed with tenecteplase at 0440
"""
FROM_SHORTHAND = {
    "heart_attack": "stemi",
    "mi_site": "inferior",
    "arrival_route": "ambulance",
    "arrived_at": "2025-11-20 04:12",
    "onset_at": "2025-11-20 02:30",
    "ecg_at": "2025-11-20 04:18",
    "lysis_at": "2025-11-20 04:40",
    "heart_rate": "52 /min",
    "sbp": "96 mmHg",
    "dbp": "60 mmHg",
    "spo2": "94 %",
    "killip_class": "1",
    "smoking": "current",
    "reperfusion": "lysis",
    "lytic_agent": "tenecteplase",
    "diabetes": "no",
    **dict.fromkeys(("hypertension", "previous_mi", "previous_pci", "aspirin", "statin"), "yes"),
    **dict.fromkeys(("chest_pain", "breathlessness", "thrombolysis"), "yes"),
}

LABORATORY = """Patient name: VARNEK, Odile      MRN: 417
Collected: 22-Nov-2025 06:10     Reported: 22-Nov-2025 07:45

Test              Result   Flag   Units      Reference range
Sodium            138             mmol/L     135-145
Potassium         5.6      H      mmol/L     3.5-5.3
Creatinine        141      H      umol/L     45-90
Haemoglobin       118      L      g/L        120-160
hs-cTnT           2950     H      ng/L       <14

Urine
Sodium            92              mmol/L
"""
FROM_LABORATORY = {
    "sodium": "138 mmol/L 2025-11-22 06:10",
    "potassium": "5.6 mmol/L 2025-11-22 06:10",
    "creatinine": "141 µmol/L 2025-11-22 06:10",
    "haemoglobin": "118 g/L 2025-11-22 06:10",
    "hs_troponin_t": "2950 ng/L 2025-11-22 06:10",
}

CLINIC = """I reviewed Mrs Varnek in clinic. Clinic date: 3 March 2025.
She has had no chest pain but is breathless on stairs. She is not diabetic, and stopped smoking last year.
Her sister has diabetes. Blood pressure today is 142/84, weight 71.5 kg, total cholesterol 5.2 mmol/L.
She takes atorvastatin 20 mg. I have changed her from ramipril to candesartan, and asked her to stop aspirin.
"""
FROM_CLINIC = {
    "sbp": "142 mmHg",
    "dbp": "84 mmHg",
    "weight": "71.5 kg",
    "total_cholesterol": "5.2 mmol/L",
    "smoking": "former",
    **dict.fromkeys(("breathlessness", "statin", "ace_inhibitor_arb"), "yes"),
    **dict.fromkeys(("chest_pain", "diabetes", "aspirin"), "no"),
}


def values_in(encounter):
    """In the form of the tables above."""
    values = {}
    for entry in (each for each in encounter.values if each.variable != "letter_or_report"):
        if is_time(entry):
            said = entry.comparator + entry.text[:16].replace("T", " ")
        else:
            own_time = f"{entry.when.date} {entry.time}" if entry.has_own_date else ""
            said = " ".join(filter(None, [entry.comparator + entry.text, unit_label(entry.unit), own_time]))
        values[entry.variable] = "; ".join(filter(None, [values.get(entry.variable), said]))
    return values
