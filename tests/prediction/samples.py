import numpy as np
import pandas as pd
from scipy.special import expit


def patients(n, seed=0):
    """Findings, outcomes and true risks. The two pressures overlap, and `noise` means nothing."""
    random = np.random.default_rng(seed)
    age, pressure, smoker = random.normal(60, 10, n), random.normal(135, 20, n), random.random(n) < 0.3
    risk = expit(-1.5 + (age - 60) / 12 + (pressure - 135) / 30 + 0.8 * smoker)
    rows = pd.DataFrame(
        {
            "age": age,
            "sbp": pressure,
            "dbp": pressure / 2 + random.normal(15, 4, n),
            "smoker": pd.Categorical(np.where(smoker, "yes", "no")),
            "noise": random.normal(size=n),
        }
    )
    return rows, random.random(n) < risk, risk
