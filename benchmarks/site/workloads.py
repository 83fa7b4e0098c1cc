"""Who works at the timed hospital, and files for it to import."""

from pathlib import Path

HOSPITAL = "Benchmark Hospital"
DOCTORS = 50
MOST_FULL_LIVES = 10_000  # A larger hospital repeats them.
FINDINGS, FINDINGS_EACH = 120, 45  # Of the patients who are made for a long search.


def write_import_file(path: Path, patients: int, seed: int, prefix: str = "F", days_later: int = 0) -> Path:
    """The plain layout: a visit per patient, with ten values."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(seed)

    def normal(mean: float, spread: float, decimals: int = 0) -> np.ndarray:
        return (mean + spread * random.normal(size=patients).clip(-2.5, 2.5)).round(decimals)

    def answers(share: float) -> np.ndarray:
        return np.where(random.random(patients) < share, "yes", "no")

    def names(count: int) -> np.ndarray:
        syllables = random.choice(["an", "bel", "cor", "da", "el", "fi", "go", "har", "ki", "lo"], (count, 4))
        return random.choice(["".join(name).capitalize() for name in syllables], patients)

    visits = np.datetime64("2005-01-01") + random.integers(0, 7000, patients)
    columns = {
        "record_number": [f"{prefix}{number:07}" for number in range(patients)],
        "family_name": names(5000),
        "given_name": names(300),
        "sex": random.choice(["female", "male"], patients),
        "birth_date": visits - random.integers(35 * 365, 85 * 365, patients),
        "visit_date": visits + days_later,
        "heart_attack": answers(0.05),
        "hypertension": answers(0.35),
        "diabetes": answers(0.12),
        "sbp (mmHg)": normal(140, 15),
        "dbp (mmHg)": normal(78, 8),
        "total_cholesterol (mmol/L)": normal(5.6, 0.7, 1),
        "hdl (mmol/L)": normal(1.3, 0.25, 2),
        "glucose (mmol/L)": normal(5.8, 0.9, 1),
        "creatinine (umol/L)": normal(85, 15),
        "bmi": normal(27, 4, 1),
    }
    table = pd.DataFrame(columns)
    # An import would stop to ask whether two with one name and birth date are the same person.
    while (twins := table.duplicated(["family_name", "given_name", "birth_date"])).any():
        table.loc[twins, "birth_date"] -= pd.Timedelta(days=1)
    table.to_csv(path, index=False)
    return path
