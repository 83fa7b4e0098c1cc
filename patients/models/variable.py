"""A variable of the catalogue, with its units, grades and answers."""

from decimal import Decimal
from functools import cached_property

from django.db import models

from patients.catalogue.grades import ADULT_AGE, GRADE_OF, GRADES, PRINTED_CUTS, Cuts, grade_by, grade_label
from patients.catalogue.spelling import fold_unit, unit_label

YES, NO, UNKNOWN = "yes", "no", "unknown"


class Variable(models.Model):
    """One thing that can be recorded, or a group of them. Forms, imports and analyses all read this."""

    class Kind(models.TextChoices):
        NUMBER = "number", "Number"
        YES_NO = "yes_no", "Yes or no"
        CHOICE = "choice", "Choice"
        TEXT = "text", "Text"
        TIME = "time", "Date and time"
        GROUP = "group", "Group"

    class Concern(models.TextChoices):
        HIGH = "high", "High values, or yes"
        LOW = "low", "Low values, or no"
        BOTH = "both", "Both directions"
        NONE = "none", "Neither"

    class Section(models.TextChoices):
        HISTORY = "history", "History and risk factors"
        SYMPTOMS = "symptoms", "Symptoms"
        VITAL_SIGNS = "vital_signs", "Vital signs"
        ECG = "ecg", "ECG and stress test"
        BIOCHEMISTRY = "biochemistry", "Biochemistry"
        DIAGNOSES = "diagnoses", "Diagnoses"
        TREATMENTS = "treatments", "Treatments"
        NOTE = "note", "Note"

    key = models.SlugField(max_length=60, primary_key=True)
    name = models.CharField(max_length=120)
    short_name = models.CharField(max_length=60, blank=True)
    kind = models.CharField(max_length=10, choices=Kind)
    parent = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    hospital = models.ForeignKey(
        "hospitals.Hospital",
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="+",
        help_text="The only hospital that sees it. Null for a variable that all share.",
    )
    section = models.CharField(
        max_length=20, choices=Section, blank=True, help_text="Blank takes the parent's."
    )
    position = models.PositiveIntegerField(default=0)
    is_on_form = models.BooleanField(
        default=True, help_text="The visit form offers it even where it is blank."
    )
    synonyms = models.JSONField(default=list, blank=True)
    codes = models.JSONField(
        default=dict, blank=True, help_text="Lists under loinc, icd10, icd9, snomed, rxnorm."
    )

    unit = models.CharField(max_length=30, blank=True)
    units = models.JSONField(default=dict, blank=True, help_text="Other units, each with [factor, offset].")
    possible_min = models.FloatField(null=True, blank=True)
    possible_max = models.FloatField(null=True, blank=True)
    likely_min = models.FloatField(null=True, blank=True, help_text="Under it, a value has to be confirmed.")
    likely_max = models.FloatField(null=True, blank=True, help_text="Over it, a value has to be confirmed.")
    cuts = models.JSONField(default=dict, blank=True, help_text='Cut points under "any", or under each sex.')
    basis = models.TextField(blank=True, help_text="Which cuts are published, and which are only defaults.")
    source = models.TextField(blank=True)
    choices = models.JSONField(
        default=list, blank=True, help_text="Each has a code, a label, and may be abnormal."
    )

    concern = models.CharField(max_length=10, choices=Concern, default=Concern.HIGH)
    weight = models.PositiveSmallIntegerField(default=1)
    is_lasting = models.BooleanField(default=False, help_text="An answer holds until another replaces it.")
    is_modifiable = models.BooleanField(default=False, help_text="Treatment or habit can change it.")
    is_known_later = models.BooleanField(
        default=False, help_text="An outcome, and so never an input to a model."
    )
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["position", "key"]

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        return self.short_name or self.name

    @property
    def names(self) -> list[str]:
        return [self.label, self.name, self.key, *self.synonyms]

    @property
    def unit_label(self) -> str:
        return unit_label(self.unit)

    @cached_property
    def conversions(self) -> dict[str, tuple[Decimal, Decimal]]:
        """Factor and offset to the canonical unit, by folded spelling."""
        units = {self.unit: (1, 0), self.unit_label or self.unit: (1, 0), **self.units}
        return {
            fold_unit(unit): (Decimal(str(times)), Decimal(str(plus)))
            for unit, (times, plus) in units.items()
        }

    def is_likely(self, value: float, comparator: str = "") -> bool:
        """A measuring limit may lie beyond the likely range, on its own side."""
        is_low = self.likely_min is not None and value < self.likely_min and comparator[:1] != "<"
        is_high = self.likely_max is not None and value > self.likely_max and comparator[:1] != ">"
        return not (is_low or is_high)

    def distinct_units(self, *preferred: str) -> list[str]:
        """One spelling of each unit, the preferred ones first. PostgreSQL keeps no order of JSON keys."""
        by_size: dict[object, str] = {}
        others = sorted(self.units, key=lambda unit: ("[" in unit or "{" in unit, unit))
        for unit in (*preferred, self.unit, *others):
            if fold_unit(unit) in self.conversions:
                by_size.setdefault(self.conversions[fold_unit(unit)], unit)
        return list(by_size.values())

    def in_unit(self, canonical: float, unit: str) -> float:
        factor, offset = self.conversions[fold_unit(unit)]
        return (canonical - float(offset)) / float(factor)

    @cached_property
    def levels(self) -> dict[str, str]:
        """Its grades or answers in order, each with its label."""
        if self.kind == self.Kind.NUMBER:
            used = {"normal", *(name for cuts in self.cuts.values() for name in cuts)} if self.cuts else set()
            return {name: grade_label(name, self.key) for name in GRADES.values() if name in used}
        yes_no = {YES: YES, NO: NO} if self.kind == self.Kind.YES_NO else {}
        return yes_no | {choice["code"]: choice["label"] for choice in self.choices}

    @property
    def cut_points(self) -> list[tuple[str, list[float]]]:
        """Each sex's, from low to high. PostgreSQL does not keep the order of JSON keys."""
        return [(sex, sorted(cuts.values())) for sex, cuts in sorted(self.cuts.items())]

    def cuts_for(self, sex: str, unit: str = "") -> Cuts:
        """In the canonical unit. For a value typed in `unit`, a guideline's cut lies where that prints it."""
        cuts = self.cuts.get(sex) or self.cuts.get("any") or {}
        printed = PRINTED_CUTS.get((self.key, fold_unit(unit)))
        if not printed or fold_unit(unit) not in self.conversions:
            return cuts
        factor, offset = self.conversions[fold_unit(unit)]
        return {
            name: float(Decimal(printed[cut]) * factor + offset) if cut in printed else cut
            for name, cut in cuts.items()
        }

    def grade(self, value: float, comparator: str, sex: str, age: int | None, unit: str = "") -> int | None:
        """None for a child, for an unknown sex where cuts differ, and for a variable without cuts."""
        cuts = self.cuts_for(sex, unit)
        return grade_by(cuts, value, comparator) if cuts and (age is None or age >= ADULT_AGE) else None

    def distance(self, level: str) -> int:
        """How far a grade or answer lies from normal, in the harmful direction: 0 to 3."""
        if self.kind == self.Kind.NUMBER:
            grade = GRADE_OF[level]
            return {"high": max(grade, 0), "low": max(-grade, 0), "both": abs(grade), "none": 0}[self.concern]
        if self.concern == self.Concern.NONE:
            return 0
        if self.kind == self.Kind.YES_NO:
            return int(level == (NO if self.concern == self.Concern.LOW else YES))
        return int(any(choice["code"] == level and choice.get("abnormal") for choice in self.choices))

    def finding(self, level: str) -> str:
        """In words: "LDL cholesterol very high", "Diabetes", "Smoking: current"."""
        if self.kind == self.Kind.NUMBER:
            return f"{self.label} {grade_label(level, self.key)}"
        return self.label if level == YES else f"{self.label}: {self.levels.get(level, level)}"
