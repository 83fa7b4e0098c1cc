"""What may leave a hospital: nothing that rests on a few patients, and counts only when rounded."""

FEW = 10
FEWEST_PATIENTS = FEW + 1
ROUND_TO = 5


def rounded(amount: float) -> int:
    return int(amount / ROUND_TO + 0.5) * ROUND_TO
