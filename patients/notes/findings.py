"""What the reader gives back: findings, each with its status and the span of text that says it."""

from dataclasses import dataclass

PRESENT, ABSENT, UNCERTAIN, HISTORY, FAMILY = "present", "absent", "uncertain", "history", "family"
# When in an admission something held, if the text says so.
BEFORE, ARRIVAL, PEAK, DISCHARGE = "before", "arrival", "peak", "discharge"


@dataclass(slots=True)
class Finding:
    """`variable` is a catalogue key, "heart_attack", or a phrase that the caller asked for."""

    variable: str
    start: int
    end: int
    status: str = PRESENT
    value: float | None = None  # A measurement, or a medicine's dose.
    unit: str = ""  # As written.
    comparator: str = ""
    upper: float | None = None  # The end of a result that is given as a range: "LVEF 35-40%".
    units: tuple[str, ...] = ()  # The catalogue's spelling of `unit` or, with none written, those that fit.
    answer: str = ""  # The code of a choice, or why a treatment is absent: contraindicated, declined.
    drug: str = ""  # The medicine's own name, where `variable` is its class.
    date: str = ""  # ISO; or "20 Nov" without a year; or as written, if day and month could be swapped.
    clock: str = ""  # "23:10", or "~23:10" if approximate.
    moment: str = ""
    sentence: tuple[int, int] = (0, 0)

    @property
    def dose(self) -> str:
        """Such as "atorvastatin 80 mg". Empty for anything but a medicine that is given with its dose."""
        return f"{self.drug} {self.value:.10g} {self.unit}".strip() if self.drug and self.value else ""
