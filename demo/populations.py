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
