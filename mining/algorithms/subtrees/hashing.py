"""64-bit fingerprints of trees."""

import numpy as np

from mining.algorithms.compiled import inlined


@inlined
def mix(fingerprint: int, value: int) -> int:
    """Fold a value into a fingerprint, with the finalizer of SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = (
        np.uint64(fingerprint) * np.uint64(0x9E3779B97F4A7C15)
        + np.uint64(value)
        + np.uint64(0x632BE59BD9B4E019)
    )
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def position_of(ascending: np.ndarray, fingerprint: int) -> int:
    """Where the fingerprint is, or -1."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] < fingerprint:
            low = middle + 1
        else:
            high = middle
    return low if low < len(ascending) and ascending[low] == fingerprint else -1
