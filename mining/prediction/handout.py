"""The one-page handout for a patient: the risk, what goes into it and what can be done, in lay words."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from core.errors import UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from mining.prediction.assessment import Assessment, assess
from mining.prediction.published_scores import VARIABLE_OF, ScoreResult
from mining.prediction.stages import BEFORE, risk_of
from mining.prediction.wording import INTENDED_USE, as_frequency, value_of
from patients.catalogue.current import Catalogue, current_catalogue
from patients.catalogue.grades import GRADES
from patients.models import Variable

MOST_FACTORS = 5
EVENTS = {
    "first_attack": "have a heart attack in the next {span}",
    "death_in_hospital": "die during their stay in hospital",
    "death_at_30_days": "die within 30 days of the heart attack",
    "after_discharge": "have another heart attack, or die, in the year after leaving hospital",
    "long_term": "have another heart attack, or die, in the next {span}",
}
SCORE_EVENTS = {
    "prevent_ascvd": "have a heart attack or a stroke in the next 10 years",
    "score2": "have a heart attack or a stroke, or die of heart disease, in the next 10 years",
    "score2_op": "have a heart attack or a stroke, or die of heart disease, in the next 10 years",
    "pce_2013": "have a heart attack or a stroke in the next 10 years",
    "framingham_cvd_2008_lipid": "get a disease of the heart or blood vessels in the next 10 years",
    "framingham_cvd_2008_bmi": "get a disease of the heart or blood vessels in the next 10 years",
    "grace": EVENTS["death_in_hospital"],
    "timi_stemi": EVENTS["death_at_30_days"],
}
_PRESSURE = "Ask what your blood pressure should be, and have it checked. Less salt helps."
_CHOLESTEROL = "Ask what your cholesterol should be, and how food and medicines can lower it."
_SUGAR = "Ask what your blood sugar should be, and keep your diabetes checks."
_WEIGHT = "Ask for help with reaching a healthy weight."
_ACTIVITY = "Ask how much exercise is safe for you. Regular walking counts."
_HEART = "Tell your care team if you get short of breath or your ankles swell."


class Factor(NamedTuple):
    words: str
    advice: str = ""


# What a patient is told of an abnormal finding. One that is not here has no lay name, and is left out.
FACTORS = {
    "smoking": Factor("Smoking", "Ask for help to stop smoking. It is never too late."),
    "sbp": Factor("Blood pressure of {}", _PRESSURE),
    "hypertension": Factor("A history of high blood pressure", _PRESSURE),
    "ldl": Factor("Harmful (LDL) cholesterol of {}", _CHOLESTEROL),
    "total_cholesterol": Factor("Cholesterol of {}", _CHOLESTEROL),
    "high_cholesterol": Factor("A history of high cholesterol", _CHOLESTEROL),
    "hdl": Factor("Little protective (HDL) cholesterol"),
    "triglycerides": Factor("High levels of fat in the blood", _CHOLESTEROL),
    "diabetes": Factor("Diabetes", _SUGAR),
    "hba1c": Factor("High blood sugar over the past months", _SUGAR),
    "bmi": Factor("Your weight for your height", _WEIGHT),
    "physically_active": Factor("Little exercise", _ACTIVITY),
    "family_history": Factor("Early heart disease in your family"),
    "kidney_disease": Factor("Kidney disease"),
    "egfr": Factor("Kidneys that work less well than they should"),
    "crp": Factor("Signs of inflammation in the blood"),
    "previous_mi": Factor("An earlier heart attack"),
    "stroke": Factor("An earlier stroke"),
    "atrial_fibrillation": Factor("An irregular heartbeat"),
    "heart_failure": Factor("A weakened heart", _HEART),
    "lvef": Factor("A heart that pumps less strongly than it should", _HEART),
    "killip_class": Factor("Strain on your heart when you came to hospital"),
    "cardiac_arrest": Factor("Your heart stopped for a time"),
}
ALWAYS = "Keep taking the medicines that you were prescribed. Talk to your doctor before you stop any."
AFTER_AN_ATTACK = "Ask about cardiac rehabilitation, a programme of exercise and advice for your recovery."
EMERGENCY = (
    "Call the emergency services at once if you have pain or pressure in the chest that does not go away, "
    "pain that spreads to an arm or the jaw, or sudden shortness of breath. Do this whatever your risk is."
)


@dataclass(frozen=True)
class Handout:
    name: str
    hospital: str
    people: int  # Of 100, for the picture.
    headline: str
    meaning: str
    factors: list[str]
    advice: list[str]
    source: str
    emergency: str = EMERGENCY

    def pdf(self) -> bytes:
        from core.charts.pdf import compile_pdf  # Typst and matplotlib load slowly.

        return compile_pdf(asdict(self), Path(__file__).with_suffix(".typ"))


def handout_for(gate: Gate, patient_id: int) -> Handout:
    """From the model that leads the patient's page, or else from a published score."""
    assessment = assess(gate, patient_id)
    patient, (estimate, score) = assessment.patient, assessment.for_handout
    if estimate and estimate.now:
        outcome = estimate.model.outcome
        risk, event = estimate.now.risk, EVENTS[risk_of(outcome)].format(span=outcome.span)
        raising = [one.key for one in estimate.contributions if one.points > 0]
        values, when, origin = estimate.findings, estimate.data_from, "what happened to earlier patients"
    elif score and score.risk is not None:
        risk, event, values = score.risk, SCORE_EVENTS[score.key], _as_recorded(score)
        raising = [key for key in FACTORS if key in values]
        when = None
        origin = f"a published score, {score.name}"
    else:
        raise UserError("This patient has no risk to put in a handout. Their page says what is missing.")
    catalogue, raising = current_catalogue(patient.hospital_id), ["smoking", *raising]
    factors = _abnormal(assessment, raising, values, catalogue)
    # Diabetes needs care even where this model gives it no weight.
    advised = [key for key in [*raising, *FACTORS] if key in FACTORS and FACTORS[key].advice]
    advice = [factor.advice for factor in _abnormal(assessment, advised, values, catalogue)]
    advice += [ALWAYS] if assessment.stage == BEFORE else [AFTER_AN_ATTACK, ALWAYS]
    count = as_frequency(risk)
    source = f"This estimate comes from your record and from {origin}."
    if when and when.date:
        source += f" It uses your results up to {when}, so ask for a new one if your health has changed."
    if patient.hospital.is_synthetic:
        source += " This patient is made up, for a demonstration."
    audit(gate, "patient.handout_viewed", patient.hospital_id, patient_id=patient.pk)
    return Handout(
        patient.name,
        patient.hospital.name,
        round(100 * risk),
        f"{'About ' + count if count[0].isdigit() else count.capitalize()} people like you will {event}.",
        "The others will not. Nobody can tell which group you are in. It is an estimate, not a diagnosis.",
        [*(["Your age"] if "age" in raising else []), *(factor.words for factor in factors)],
        advice,
        f"{source} {INTENDED_USE}",
    )


def _as_recorded(score: ScoreResult) -> dict[str, Any]:
    """A score's 1 for a yes becomes the answer that the record holds."""
    answers = {"smoker": "current", "diabetes": "yes", "hypertension": "yes", "cardiac_arrest": "yes"}
    numbers = {
        name: value
        for name, value in score.inputs.items()
        if name in ("sbp", "total_cholesterol", "hdl", "bmi", "egfr")
    }
    given = {
        VARIABLE_OF.get(name, name): answer for name, answer in answers.items() if score.inputs.get(name) == 1
    }
    return numbers | given


def _abnormal(
    assessment: Assessment, keys: list[str], values: dict[str, Any], catalogue: Catalogue
) -> list[Factor]:
    """One finding for each piece of advice, so that a pressure and its history are not both listed."""
    patient = assessment.patient
    found: dict[str, Factor] = {}
    for key in (key for key in keys if key in FACTORS and key in values):
        variable, level = catalogue[key], values[key]
        if variable.kind == Variable.Kind.NUMBER:
            grade = variable.grade(level, "", patient.sex, None) or 0
            level = GRADES[grade]
            if grade < 0 and key in ("sbp", "bmi"):  # Their advice is for high values.
                continue
        if variable.distance(level):
            words, advice = FACTORS[key]
            amount = value_of(key, values[key], catalogue, patient.hospital.usual_units)
            found.setdefault(advice or key, Factor(words.format(amount), advice))
    return list(found.values())[:MOST_FACTORS]
