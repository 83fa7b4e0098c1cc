"""Writes the referral letter that precedes a synthetic patient's first visit.

It repeats their history, adds some that the record lacks, and describes symptoms. Calf pain comes from
narrowed arteries and snoring from weight, so both go with a later heart attack. Other sentences are noise.
"""

from math import exp
from random import Random

from demo.risk_factors import RiskFactors

_UNRECORDED = 0.012  # The chance of a condition that the clinic never wrote down.
_DENIALS = {
    "Describes calf pain on walking.": "No calf pain.",
    "Has some ankle swelling.": "No ankle swelling.",
}


def referral_letter(body: RiskFactors, random: Random) -> str:
    history = {
        "Known type 2 diabetes.": body.has_diabetes,
        "Treated for hypertension.": body.has_hypertension,
        "Has atrial fibrillation.": body.has_fibrillation,
    }
    chances = {sentence: 1 if is_true else _UNRECORDED for sentence, is_true in history.items()} | {
        "Describes calf pain on walking.": 0.8 / (1 + exp(2.2 * (2.3 - body.artery_risk))),
        "Snores loudly.": 0.8 / (1 + exp(0.45 * (30 - body.bmi))),
        "Has some ankle swelling.": 0.2 if body.has_hypertension else 0.06,
        "Denies palpitations.": 0.3,
        "Has occasional heartburn.": 0.15,
        "Lives alone.": 0.2,
        "Enjoys gardening.": 0.2,
        "A brother has diabetes.": 0.08,
        "An echo last month showed an LVEF of 55%.": 0.02,
    }
    sentences = ["Thank you for seeing this patient about their cardiovascular risk."]
    for sentence, chance in chances.items():
        if random.random() < chance:
            sentences.append(sentence)
        elif sentence in _DENIALS and random.random() < 0.3:
            sentences.append(_DENIALS[sentence])
    return f"Dear colleague,\n\n{' '.join(sentences)}\n\nYours sincerely,\nThe referring practice"
