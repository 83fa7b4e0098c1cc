"""The settings that make one demo hospital's patients and habits differ from another's."""

from dataclasses import dataclass, field

SI_UNITS = dict.fromkeys(("total_cholesterol", "hdl", "ldl", "triglycerides", "glucose"), "mmol/L") | {
    "creatinine": "umol/L",
    "hba1c": "mmol/mol",
    "haemoglobin": "g/L",
}


@dataclass(frozen=True)
class Population:
    prefix: str = "P"  # Of its record numbers.
    mean_age: float = 57
    smokers: float = 0.28
    metabolic_shift: float = 0  # In standard deviations: weight, glucose, lipids and pressure together.
    fatality: float = 1  # Deaths after a heart attack, relative to the typical hospital.
    prescribing: float = 0.6  # The chance that a visit starts a medicine that is called for.
    blanks: float = 0.06
    emergencies: float = 0.04  # The share who first come with a heart attack, most of them in recent years.
    door_to_wire: float = 48  # The median, in minutes, by ambulance in working hours.
    night_delay: float = 1.3  # Times as long at night and at weekends.
    hours_to_angiography: float = 34  # The median, in NSTEMI.
    lysis: float = 0.08  # The share of STEMI that gets it instead of primary PCI.
    lapses: float = 0.06  # The chance that a usual step of care is forgotten.
    winter_excess: float = 0  # How many more emergencies come in mid-January than on average, as a share.
    has_letters: bool = False  # A referral letter precedes each first visit.
    name: str = ""  # Of its hospital, for the records of the patients that it sends on.
    sends_to: str = ""  # With no catheter laboratory for emergencies, it sends STEMI to this hospital.
    units: dict[str, str] = field(default_factory=dict)
    names: dict[str, float] = field(
        default_factory=lambda: {
            "british": 50,
            "continental": 14,
            "south_asian": 11,
            "iberian": 8,
            "west_african": 7,
            "chinese": 3,
            "arabic": 3,
            "cyrillic": 3,
            "single_name": 1,
        }
    )


TYPICAL = Population()
