"""Arrays whose cells have named fields, which compiled code reads as attributes."""

import numpy as np


def record(fields: str, kind: type = np.int64) -> np.dtype:
    return np.dtype([(field, kind) for field in fields.split()])
