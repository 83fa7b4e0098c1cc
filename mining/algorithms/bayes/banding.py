"""Cutting numbers into bands, for the classifiers that take categories only."""

import numpy as np
import pandas as pd

from .columns import holds_numbers, numbers_of


def band_numbers(frame: pd.DataFrame, bands: int = 5) -> pd.DataFrame:
    """Replace each number by its quantile band. It uses no outcome, so it may come before splitting."""
    banded = frame.copy()
    for name in frame:
        if holds_numbers(frame[name]) and frame[name].nunique() > bands:
            values = numbers_of(frame[name])
            cuts = np.unique(np.nanquantile(values, np.arange(1, bands) / bands))
            codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
            banded[name] = pd.Categorical.from_codes(codes, range(cuts.size + 1))
    return banded
